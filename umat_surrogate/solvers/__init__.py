"""The search for equilibrium. It knows a `System`, and nothing of soils or case files."""
