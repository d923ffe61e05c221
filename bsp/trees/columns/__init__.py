"""Columns up and down. A forest is read once into parts, and each accumulation is a few visits to those."""
