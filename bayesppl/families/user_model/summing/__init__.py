"""Variables that are summed out at each value of the others."""
