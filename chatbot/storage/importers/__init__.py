"""Other programs' histories become threads. A file for each format."""
