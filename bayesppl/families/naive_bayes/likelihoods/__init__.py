"""The kinds of column, a file for each. `base.Likelihood` says what a kind must offer."""
