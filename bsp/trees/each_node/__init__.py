"""A value for every node."""
