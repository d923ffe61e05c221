"""Jobs on any tree: folds, columns for each node, and writing trees."""
