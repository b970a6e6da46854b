"""Networks of low rank, fitted by least squares and grown a few ranks at a time."""
