"""Stress updates at a batch of Gauss points."""
