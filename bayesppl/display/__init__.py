"""Numbers, tables and pictures for people. Knows no model."""
