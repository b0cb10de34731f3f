"""Deterministic integration of a density of a few variables."""
