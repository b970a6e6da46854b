"""Accuracy and speed beside qtt's peers. Run one with `python -m benchmarks.NAME`."""
