"""Errors, files, settings and error measures."""
