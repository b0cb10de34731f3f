"""Learning a net's tables from data."""
