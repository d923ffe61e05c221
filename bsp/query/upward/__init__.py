"""Evaluate a query from the leaves up."""
