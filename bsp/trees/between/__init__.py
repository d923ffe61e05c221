"""What lies between named nodes: the diversity of many samples, and the ancestors and distances of pairs."""
