"""Classes: a network with a score for each, under log loss."""
