"""Read JSONPath."""
