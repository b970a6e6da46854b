"""An expansion as a tensor train whose cells are aligned with its periods.

In a box of 2^j periods, the first j digits name the cycle and the others the phase. So a periodic
factor has rank 1 at the edge between them, whatever its shape, and a product has the rank of its
slow factor there.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import ceil, isclose, log2

import numpy as np

from qtt.functions.bisection import Bisection, Hints
from qtt.functions.function import Function
from qtt.functions.windows import cell_width
from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import BUMP, POLYNOMIAL, WAVE, bump_places
from qtt.models.periodic.expansion import Expansion
from qtt.network.network import Network
from qtt.spaces.bases import Categories, Legendre
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.variables import Variable

ANY_DIGIT = np.full((1, 2, 1), 0.5**0.5)  # The core of a function that ignores a digit.
ALIGNED = 1e-13  # Frequencies this close to whole multiples are such, but for rounding.
LOCAL_DETAIL = 20  # What a bump or a jump adds to the ranks of a train out of line, in waves.
NARROW, MOST_HINTS = 0.1, 2**12  # Sampling can miss a feature narrower than this share of a cycle.


@dataclass(frozen=True)
class Shape:
    """A function of one variable, where it has narrow features, and its frequency if it repeats."""

    values: Callable[[Array], Array]
    features: Array
    frequency: float = 0.0

    def features_in(self, box: tuple[float, float]) -> Array:
        places = self.features
        if self.frequency and len(places):
            count = min(ceil((box[1] - box[0]) * self.frequency), MOST_HINTS // len(places))
            cycles = (places - box[0]) * self.frequency % 1 + np.arange(count)[:, None]
            places = box[0] + cycles.ravel() / self.frequency
        return places[(places > box[0]) & (places < box[1])]


def aligned_axes(expansion: Expansion, variables: tuple[Variable, ...]) -> tuple[Axis, ...]:
    """For each variable, the cells of the period that spares the most rank, or just its domain."""
    axes = []
    for column, variable in enumerate(variables):
        details: dict[float, int] = {}
        for phase in expansion.phases:
            if frequency := abs(expansion.coordinates[phase].frequency[column]):
                kinds = expansion.atoms[expansion.atoms[:, 1] == phase, 2]
                details[frequency] = np.where(
                    kinds <= WAVE, 1, LOCAL_DETAIL * frequency * np.ptp(variable.domain)
                ).sum()
        (low, high), level = variable.domain, 0
        if details:
            best = max(details, key=lambda f: sum(d for g, d in details.items() if _divides(f, g)))
            level = max(ceil(log2((high - low) * best) - ALIGNED), 0)
            if not isclose(2**level / best, high - low, rel_tol=ALIGNED):
                high = low + 2**level / best
        basis = Categories(len(variable.categories)) if variable.categories else Legendre(0)
        axes.append(Axis(variable, Tensorization(level, 2, (low, high)), basis))
    return tuple(axes)


def as_function(expansion: Expansion, axes: tuple[Axis, ...], tolerance: float) -> Function:
    """The expansion on cells that refine those of the axes, to a relative tolerance."""
    products = list(_separated(expansion))
    if len(axes) == 1:  # The terms that are out of line share their ranks if sampled together.
        stray = [own for (own,) in products if _strays(own, axes[0])]
        products = [product for product in products if not _strays(product[0], axes[0])]
        products += [[[_summed(stray, axes[0])]]] if stray else []
    terms = []
    for shapes in products:
        lines = [_product(own, axis, tolerance) for own, axis in zip(shapes, axes, strict=True)]
        cores = [core for line in lines for core in line.network.cores()]
        space = Space(tuple(line.space.axes[0] for line in lines))
        terms.append(Function(space, Network.from_cores(cores)))
    return reduce(lambda f, g: (f + g).round(tolerance / np.sqrt(len(terms))), terms)


def _summed(products: list[list[Shape]], axis: Axis) -> Shape:
    def values(x: Array) -> Array:
        return np.sum([_multiplied(shapes, x) for shapes in products], axis=0)

    features = [shape.features_in(axis.grid.domain) for shapes in products for shape in shapes]
    return Shape(values, np.unique(np.concatenate(features)))


def _multiplied(shapes: list[Shape], x: Array) -> Array:
    return np.prod([np.ones(len(x)), *(shape.values(x) for shape in shapes)], axis=0)


def _strays(shapes: list[Shape], axis: Axis) -> bool:
    """Whether a product has a period that the cells are not aligned with."""
    return any(shape.frequency and not _repeats(shape, axis) for shape in shapes)


def _divides(frequency: float, other: float) -> bool:
    return isclose(other / frequency, round(other / frequency), rel_tol=ALIGNED)


def _separated(expansion: Expansion) -> Iterator[list[list[Shape]]]:
    """Products that add up to the expansion, as the shapes along each variable."""
    count = len(expansion.coordinates[0].frequency)
    for own in expansion.terms.values():
        products: list[list[list[Shape]]] = [[[] for _ in range(count)]]
        for rows in own.values():
            products = [
                [[*shapes, more[k]] if k in more else shapes for k, shapes in enumerate(product)]
                for product in products
                for more in _shapes(expansion, rows)
            ]
        yield from products


def _shapes(expansion: Expansion, rows: Array) -> Iterator[dict[int, Shape]]:
    """A factor as a sum of products: one shape, or two products for each oblique harmonic."""
    index, (kinds, indices) = expansion.atoms[rows[0], 1], expansion.atoms[rows, 2:].T
    coordinate, coefficients = expansion.coordinates[index], expansion.coefficients[rows]
    own = coordinate.variables.tolist()
    frequencies, origins = coordinate.frequency[own], coordinate.origin[own]
    if len(own) == 1:
        centres, counts = bump_places(indices[kinds == BUMP])
        places = np.sort(coordinate.jumps[expansion.jumps(index), 0] % 1)
        widths = np.diff(places, append=places[:1] + 1)
        features = np.r_[centres[2 / counts < NARROW], (places + widths / 2)[widths < NARROW]]

        def values(x: Array) -> Array:
            return coefficients @ expansion.columns(rows, (x - origins[0]) * frequencies[0])

        repeats = frequencies[0] * coordinate.periodic
        yield {own[0]: Shape(values, origins[0] + features / frequencies[0], abs(repeats))}
        return
    # Re c·e^(i(α + β)) = Re c·e^(iα) · cos β + Re ic·e^(iα) · sin β
    amplitudes = np.zeros(indices.max() // 2 + 1, complex)
    units = np.where(kinds == POLYNOMIAL, 1, np.sqrt(2) * np.where(indices % 2, -1j, 1))
    np.add.at(amplitudes, indices // 2, coefficients * units)
    for harmonic in np.flatnonzero(amplitudes):
        for turn in (1, 1j)[: 1 + bool(harmonic)]:
            waves = zip(
                own,
                (amplitudes[harmonic] * turn, 1 / turn),
                harmonic * frequencies,
                origins,
                strict=True,
            )
            yield {k: Shape(partial(_wave, c, f, at), np.empty(0), abs(f)) for k, c, f, at in waves}


def _wave(amplitude: complex, frequency: float, origin: float, x: Array) -> Array:
    return (amplitude * np.exp(2j * np.pi * ((x - origin) * frequency % 1))).real


def _product(shapes: list[Shape], axis: Axis, tolerance: float) -> Function:
    if not shapes or axis.variable.categories:
        flat = replace(axis, grid=replace(axis.grid, level=0))
        places, to_coefficients = collocation(axis.basis)
        values = _multiplied(shapes, flat.grid.points(np.zeros(1, int), places))
        core = (to_coefficients @ values)[None, :, None]
        return Function(Space((flat,)), Network.from_cores([core]))
    if _strays(shapes, axis):
        return _line(shapes, axis, tolerance)  # Its ranks are high, and must not multiply.
    groups = (
        [shape for shape in shapes if bool(shape.frequency) == kind] for kind in (False, True)
    )
    lines = [_line(group, axis, tolerance) for group in groups if group]
    if len(lines) == 1:
        return lines[0]
    return (lines[0].round(tolerance) * lines[1].round(tolerance)).round(tolerance)


def _repeats(shape: Shape, axis: Axis) -> bool:
    """Whether a shape is the same in each of an axis's cells."""
    return bool(shape.frequency) and _divides(1 / cell_width(axis), shape.frequency)


def _line(shapes: list[Shape], axis: Axis, tolerance: float) -> Function:
    """The train of a product, which is sampled in only one cell if it repeats."""
    (low, high), width = axis.grid.domain, cell_width(axis)
    box, cycles = (low, high), []
    if all(_repeats(shape, axis) for shape in shapes):
        # The cell farthest from 0 is the one in which floating-point numbers resolve the least.
        box = (high - width, high) if abs(high) > abs(low) else (low, low + width)
        cycles = [ANY_DIGIT] * axis.grid.level
    features = np.sort(np.concatenate([shape.features_in(box) for shape in shapes]))

    def sample(_: Array, x: Array) -> Array:
        return _multiplied(shapes, x.ravel()).reshape(x.shape)

    hints = Hints(np.zeros(len(features), int), features)
    pieces = Bisection(sample, 1, box, box, tolerance, hints).run()
    pieces = pieces._replace(cores=[*cycles, *pieces.cores], box=(low, high))
    return Function(Space((pieces.axis(axis.variable),)), Network.from_cores(pieces.cores))
