"""Adaptive importance sampling of a density on the whole of a space. It has no Markov chain."""
