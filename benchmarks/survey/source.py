"""Choosing which checkout's qtt is measured. Nothing here may import it earlier."""

import importlib
import sys
from pathlib import Path


def use(folder: Path | None) -> Path:
    """Import qtt from `folder`, or else as usual, and return where it was found."""
    before = list(sys.path)
    if folder:
        sys.path.insert(0, str(folder.resolve()))
    try:
        found = Path(importlib.import_module("qtt").__file__).resolve().parent
    finally:
        # That checkout has its own `benchmarks`, which worker processes must not pick up.
        sys.path[:] = before
    if folder and found.parent != folder.resolve():
        raise SystemExit(f"{folder} holds no qtt, or another was imported first: {found}")
    return found
