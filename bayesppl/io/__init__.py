"""Network files and table files."""
