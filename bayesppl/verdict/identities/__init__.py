"""Checks that need no reference, only the log density at and near the draws."""
