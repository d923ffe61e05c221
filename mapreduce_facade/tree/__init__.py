"""The tree reduction as map/reduce rounds."""
