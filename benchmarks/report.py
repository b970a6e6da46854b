"""Printing results as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Sequence[object]]:
    """Print each row as it comes, and return them all."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    printed = []
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
        printed.append(row)
    return printed


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))
