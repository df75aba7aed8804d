"""Tensor conventions, loading programmes and gradings."""
