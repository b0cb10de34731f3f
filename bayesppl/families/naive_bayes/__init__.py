"""Naive Bayes: one estimator, with a likelihood for each kind of column."""
