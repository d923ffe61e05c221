"""Files and streams, and how they are cut."""
