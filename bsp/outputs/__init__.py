"""Rows to files: each worker writes parts, and the root joins them in order."""
