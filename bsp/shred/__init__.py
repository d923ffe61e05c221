"""Tables of every field. Each chunk is shredded once to a tape; the root grafts the paths; the tapes fill columns."""
