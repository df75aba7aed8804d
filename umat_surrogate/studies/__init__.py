"""The papers' own experiments. The rest of the product never needs them."""
