"""Compile the queries that can run from the leaves up: lower them to simple conditions, and those to tables."""
