"""What is in a file: its distinct paths, with their counts and types."""
