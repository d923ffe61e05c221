"""Newick, and NEXUS around it."""
