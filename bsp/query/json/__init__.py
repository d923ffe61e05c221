"""A query's walk over JSON."""
