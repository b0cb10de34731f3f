"""Exact answers for a PyMC model that a user wrote. What is not recognised is never guessed."""
