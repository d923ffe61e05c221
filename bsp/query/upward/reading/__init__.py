"""Turn a format's events into opens, closes and tested strings."""
