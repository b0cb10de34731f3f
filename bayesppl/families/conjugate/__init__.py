"""Rates, events, shares and measurements under conjugate priors; pooling; grids."""
