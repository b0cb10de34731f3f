"""Variable elimination on a factor graph."""
