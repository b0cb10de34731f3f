"""Network files: a module for each format."""
