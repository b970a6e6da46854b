"""Saving and loading. docs/file-format.md describes the format."""

from qtt.files.archive import from_bytes, load, save, to_bytes

__all__ = ["from_bytes", "load", "save", "to_bytes"]
