"""A query's walk over XML."""
