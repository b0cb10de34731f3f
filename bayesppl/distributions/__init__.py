"""Distributions with their HDIs, and the `Posterior` that holds them."""
