"""Semantic and instance metrics, in NumPy."""
