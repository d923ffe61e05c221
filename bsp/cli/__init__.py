"""Parse a command line, and present its outcome."""
