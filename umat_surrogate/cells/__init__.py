"""The recurrent cells, as pure JAX functions on arrays whose last axis is the batch."""
