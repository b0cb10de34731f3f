"""Exact arithmetic. Nothing here imports PyMC."""
