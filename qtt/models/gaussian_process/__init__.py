"""Gaussian processes with Matérn kernels, for tables and scattered surfaces."""
