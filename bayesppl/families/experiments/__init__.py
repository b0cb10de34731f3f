"""A/B/n tests."""
