"""What needs numba. A warm run imports none of it."""
