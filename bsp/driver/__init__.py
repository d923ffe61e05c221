"""One rank's part in a run."""
