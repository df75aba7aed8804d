"""Training a cell on sequences."""
