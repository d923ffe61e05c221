"""What builds the kernels into a wheel. It is not installed."""
