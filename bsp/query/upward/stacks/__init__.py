"""The labels of open nodes and the entries of closed ones, whatever the format."""
