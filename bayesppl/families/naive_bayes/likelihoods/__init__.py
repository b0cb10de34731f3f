"""The kinds of column, a file for each. `base` says what a kind must offer."""
