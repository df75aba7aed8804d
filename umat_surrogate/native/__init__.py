"""JAX functions printed as C, compiled and cached."""
