"""Laws, posteriors, networks as frozen data, and errors."""
