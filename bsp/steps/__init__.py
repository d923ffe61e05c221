"""The pure steps that supersteps and rounds share."""
