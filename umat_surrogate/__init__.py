"""Recurrent sand models, learned from DEM, as Gauss-point materials for finite elements."""
