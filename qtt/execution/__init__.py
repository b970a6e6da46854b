"""Threads, progress and interruption."""
