"""Saving and loading models: their state as plain data, and the file that holds it."""
