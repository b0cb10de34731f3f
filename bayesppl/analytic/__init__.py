"""Exact arithmetic. Nothing here imports PyMC, and no sampler imports this."""
