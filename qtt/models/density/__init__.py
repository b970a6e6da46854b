"""Densities: from samples to cell counts, and from those to candidates under the L² contrast."""
