"""The types of JSON's values."""
