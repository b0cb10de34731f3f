"""Exact answers to questions about a net."""
