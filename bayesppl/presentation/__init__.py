"""Numbers, tables, figures and report pages for people. Knows no model."""
