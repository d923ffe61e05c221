"""Bytes to events: one scanner for each format, and the reader that drives them."""
