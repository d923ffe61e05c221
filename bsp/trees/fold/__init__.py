"""A homomorphism as a reduction."""
