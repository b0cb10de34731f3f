"""Conjugacy rules: from a prior and sufficient statistics to a part of a posterior."""
