"""The ranks that run a job together, and their collectives."""
