"""Bayes nets: with known tables, and learned from data."""
