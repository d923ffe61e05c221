"""Change a tree step by step, and write it as Newick or NEXUS."""
