"""Whole drained triaxial curves from index properties (docs/forecasts.md)."""
