"""Read XPath."""
