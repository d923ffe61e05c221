"""What the user asked for, as a recipe for a reduction."""
