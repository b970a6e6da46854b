"""Functions of variables, and what can be computed from them."""
