"""Peers on full grids: SciPy's interpolants, and a Gaussian filter."""

from functools import partial

import numpy as np
from scipy import interpolate, ndimage

from benchmarks.survey.problems import Split


def _image(split: Split) -> tuple[list[np.ndarray], np.ndarray]:
    """The axes and the values. A hole, left by a gross error, takes a neighbour's value."""
    axes, places = zip(
        *(np.unique(column, return_inverse=True) for column in split.x.T), strict=True
    )
    image = np.full(split.grid, np.nan)
    image[places] = split.y
    nearest = ndimage.distance_transform_edt(np.isnan(image), return_indices=True)[1]
    return list(axes), image[tuple(nearest)]


def _between(axes: list[np.ndarray], image: np.ndarray, degree: int, at: np.ndarray) -> np.ndarray:
    """A tensor-product spline, solved exactly one axis at a time."""
    knots = []
    for k, axis in enumerate(axes):
        spline = interpolate.make_interp_spline(axis, image, degree, axis=k)
        knots, image = [*knots, spline.t], np.moveaxis(spline.c, 0, k)
    return interpolate.NdBSpline(tuple(knots), image, degree)(at)


def interpolant(degree: int, split: Split) -> np.ndarray:
    return _between(*_image(split), degree, split.points)


def gaussian_filter(split: Split) -> np.ndarray:
    """With the width that generalised cross-validation prefers."""
    axes, image = _image(split)

    def score(width: float) -> float:
        own = [ndimage.gaussian_filter1d(np.eye(side), width).trace() / side for side in split.grid]
        return (ndimage.gaussian_filter(image, width) - image).std() / (1 - np.prod(own))

    width = min(np.geomspace(0.35, 10, 20), key=score)
    return _between(axes, ndimage.gaussian_filter(image, width), 3, split.points)


PEERS = {
    "linear": partial(interpolant, 1),
    "cubic": partial(interpolant, 3),
    "Gaussian filter": gaussian_filter,
}
