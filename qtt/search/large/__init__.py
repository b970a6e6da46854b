"""Samples too many to search over: read in blocks, and reduced to sums that add up."""
