"""Table files and data frames."""
