"""A change of variable under which a curve, or a design that spans decades, looks even."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array

SHARPEST = 1e-13  # The least width. Floats cannot tell closer points apart.
MOST_POINTS = 200  # That a warp is matched to.


@dataclass(frozen=True)
class Warp:
    """An increasing map of (0, 1) onto itself that stretches the neighbourhood of a `place`.

    At either end it is the shifted logarithm log(|x − place| + width), and between them
    asinh((x − place)/width). A width of 0 stands for the identity.
    """

    place: float = 0.0
    width: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.width > 0)

    def __call__(self, x: Array) -> Array:
        if not self:
            return x
        low, high = _stretched(np.arange(2.0), self.place, self.width)
        return (_stretched(x, self.place, self.width) - low) / (high - low)

    @property
    def breaks(self) -> Array:
        """Dyadic points between which it is close to a polynomial: graded towards the place."""
        if not self:
            return np.empty(0)
        cells = 0.5 ** np.arange(1, max(3 - np.log2(self.width), 2))[:, None]
        return ((self.place // cells + np.arange(-3, 5)) * cells).clip(0, 1).ravel()


IDENTITY = Warp()


def evening(points: Array) -> tuple[Warp, float]:
    """The warp that spaces increasing points most evenly, and the nats it gains on each gap.

    It maximises the mean log of the gaps over their sum: the maximum product of spacings.
    """
    points = np.unique(points[np.linspace(0, len(points) - 1, MOST_POINTS).astype(int)])
    if len(points) < 4:
        return IDENTITY, 0.0
    finest = max(np.diff(points).min() / 8, SHARPEST)
    widths = 0.5 ** np.arange(-np.log2(finest))[:, None]
    warps, gains = [IDENTITY], [_evenness(points)]
    for place in (0.0, 1.0, float(np.median(points))):
        each = _evenness(_stretched(points, place, widths))
        warps.append(Warp(place, float(widths[each.argmax(), 0])))
        gains.append(each.max())
    best = int(np.argmax(gains))
    return warps[best], float(gains[best] - gains[0])


def _stretched(x: Array, place: float, width: Array | float) -> Array:
    if place in (0, 1):
        return (1 - 2 * place) * np.log1p(np.abs(x - place) / width)
    return np.arcsinh((x - place) / width)


def _evenness(points: Array) -> Array:
    spans = np.maximum(points[..., -1:] - points[..., :1], 1e-300)
    return np.log(np.diff(points) / spans + 1e-300).mean(axis=-1)
