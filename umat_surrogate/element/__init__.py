"""Mixed stress and strain control at one material point."""
