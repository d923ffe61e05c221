"""Tables of parents as inputs: read, linked, put in preorder, and staged as files that can be cut."""
