"""Queries as homomorphisms: two syntaxes, one form, and the tables that a kernel interprets."""
