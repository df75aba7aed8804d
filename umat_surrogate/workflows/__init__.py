"""Whole jobs that join several layers, with their plots."""
