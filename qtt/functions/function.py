"""A function stored as a tree tensor network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from qtt.functions import arithmetic, complex_values, extension, products, tracing
from qtt.functions.arguments import outlined, shown_domains
from qtt.functions.cores import read_cores
from qtt.functions.evaluation import Evaluator, computed_at
from qtt.functions.methods import algebra, calculus, exchange, statistics, transforms
from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.selection import complexities
from qtt.spaces.checks import one_of
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree
from qtt.spaces.variables import OUTSIDE, Variable, read_points


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """An immutable function of one or more variables.

    Get one from `qtt.fit_select`, `qtt.fit_fixed`, `qtt.compress`, `qtt.interpolate` or `qtt.load`.
    Functions on one domain combine with each other and with numbers by ``+``, ``-`` and ``*``.
    Division, powers, `abs` and NumPy's ufuncs work too, to the operands' precision. Variables
    are matched by name, and values may be complex.

    Attributes
    ----------
    space
        Its variables, their cells and features, and its number of outputs.
    network
        Its coefficients in those features.
    outside
        What it does past its domain: ``"raise"``, ``"clip"``, ``"nan"``, or ``"extend"``, which
        goes on from the edge without a kink.
    tabular
        Whether it was learned from a table, so that an array (n, 1) is n points and gives n values.
    loose
        Whether it is an exact sum or product, which is rounded before it enters another.
    precision
        The coarsest tolerance that it was rounded to. Derivatives ignore details below it.
    bounds
        What its values stay within when it is extended past its domain.

    Examples
    --------
    >>> x = Function.from_cores([[[[0.5], [12**-0.5]]]], degree=1)
    >>> f = 3 * x**2 - 1
    >>> print(f"{f(0.5):.2f} {f.derivative()(0.5):.2f} {f.integrate(domain=(0, 0.5)):.3f}")
    -0.25 3.00 -0.375
    """

    space: Space
    network: Network = products.Deferred()  # type: ignore[assignment]
    outside: str = "raise"
    tabular: bool = False
    loose: bool = False
    precision: float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        one_of(self.outside, "outside", OUTSIDE)
        if self.network.sizes != self.space.sizes:
            raise ValueError(
                f"The network's leaves have sizes {self.network.sizes}, not {self.space.sizes}."
            )

    @staticmethod
    def from_train(
        axes: Sequence[Axis], cores: Sequence[Array], order: Sequence[int] | None = None
    ) -> Function:
        """A function from unchecked cores on the leaves in `order`, digits indexed plainly."""
        space = Space(tuple(axes))
        scaled = [
            core / space.gain(leaf)
            for leaf, core in zip(order or range(len(cores)), cores, strict=True)
        ]
        return Function(space, Network.from_cores(scaled, order))

    @staticmethod
    def from_cores(
        cores: Any,
        domain: Any = None,
        degree: Any = None,
        order: str | None = None,
        *,
        digits: str | None = None,
        levels: Any = None,
    ) -> Function:
        """A function from the cores of a tensor train.

        The list that `to_cores` gives knows all the other arguments, and any padding.

        Parameters
        ----------
        cores
            Real or complex arrays of shape (left rank, size, right rank). A core with more axes
            holds a digit of several variables, and the digits are then interleaved.
        domain
            A pair (a, b), one for each variable, or a dict from names to pairs. By default (0, 1).
        degree
            One, or one for each variable. Above 0, a variable's finest core holds coefficients of
            orthonormal Legendre polynomials. By default every core is a digit of a staircase.
        order
            Whether the top digit is first (``"msb"``, the default) or last (``"lsb"``).
        digits
            ``"grouped"`` variable by variable (the default), or ``"interleaved"``.
        levels
            The number of each variable's digits. By default they have equally many, and several
            variables get a warning, as the cores cannot confirm that.

        Returns
        -------
        Function

        Examples
        --------
        >>> float(Function.from_cores([[[[1], [2]]], [[[1], [10]]]])(0.8).round(9))
        20.0
        """
        return Function(*read_cores(cores, domain, degree, order, digits, levels))

    def __call__(self, *x: Any, outside: str | None = None) -> Any:
        """The values at some points.

        Parameters
        ----------
        *x
            For one variable, a number or an array of any shape. For several, an array with the
            variables along its last axis, a table with their names, or one argument for each.
        outside
            Overrides the function's own rule for points past the domain.

        Returns
        -------
        float or ndarray
            A value for each point. Several outputs add a last axis.

        Examples
        --------
        >>> import qtt
        >>> qtt.interpolate(lambda u, v: u * v)([0.2, 0.4], 0.5).round(9).tolist()
        [0.1, 0.2]
        """
        if outside is None and (value := self._evaluator.at_plain_point(x)) is not None:
            return value
        return extension.evaluated(self, x, outside)

    def at_points(
        self, compute: Callable[[Array], Array], x: Sequence[Any], outside: str | None
    ) -> Any:
        """What `compute` gives on the clean points of a call."""
        rule = one_of(self.outside if outside is None else outside, "outside", OUTSIDE)
        return computed_at(compute, *read_points(self.variables, x, rule, self.tabular), rule)

    def values(self, points: Array) -> Array:
        """The values at an unchecked float array (n, variables): shape (n,) or (n, outputs)."""
        tracing.note(self.space, points)
        values = self._evaluator(points)
        return values if self.outputs > 1 else values[:, 0]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Each input's name and domain."""
        return self.space.variables

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self.space.outputs

    @property
    def domain(self) -> Any:
        """The pair (a, b), or one for each variable."""
        return shown_domains(self.variables)

    @property
    def level(self) -> Any:
        """The number of digits, or a tuple with one for each variable."""
        return self._each([axis.grid.level for axis in self.space.axes])

    @property
    def degree(self) -> Any:
        """The degree within a cell (None for a basis without one), or a tuple of them."""
        return self._each([getattr(axis.basis, "degree", None) for axis in self.space.axes])

    @cached_property
    def tree(self) -> Tree:
        """The tree over the leaves: variable by variable, its digits and then its local leaf."""
        return Tree(self.network.tree.nested[0]) if self.outputs > 1 else self.network.tree

    @property
    def ranks(self) -> dict[tuple[int, ...], int]:
        """The rank of each node of `tree`."""
        ranks = dict(zip(self.tree.nodes, self.network.ranks, strict=False))
        return complexities.Ranks(ranks, self.network.bare)

    @property
    def shapes(self) -> complexities.Shapes:
        """The shapes of the tensors of `tree`, and of the matrix that mixes outputs if needed."""
        shapes = self.network.shapes[: self.tree.root + 1]
        rank = shapes[-1][-1]
        return shapes if rank == self.outputs else (*shapes, (rank, self.outputs))

    @property
    def complexity(self) -> int:
        """The representation complexity: the number of entries in all tensors."""
        return complexities.representation(self.shapes)

    @property
    def is_complex(self) -> bool:
        """Whether the values are complex numbers."""
        return self.network.is_complex

    @property
    def real(self) -> Function:
        """The real part."""
        return complex_values.part(self, 0)

    @property
    def imag(self) -> Function:
        """The imaginary part."""
        return complex_values.part(self, 1)

    multiply = algebra.multiply
    round = algebra.round
    conj = algebra.conj
    shift = algebra.shift
    scale = algebra.scale
    fix = algebra.fix
    output = algebra.output

    integrate = calculus.integrate
    norm = calculus.norm
    inner = calculus.inner
    derivative = calculus.derivative
    antiderivative = calculus.antiderivative
    maximum = calculus.maximum
    minimum = calculus.minimum
    roots = calculus.roots

    mean = statistics.mean
    variance = statistics.variance
    sobol = statistics.sobol
    probability = statistics.probability

    dft = transforms.dft
    fourier = transforms.fourier
    convolve = transforms.convolve

    to_cores = exchange.to_cores
    to_ppoly = exchange.to_ppoly
    plot = exchange.plot

    def __add__(self, other: Any) -> Function:
        if isinstance(other, Function):
            return arithmetic.add(self, other)
        return arithmetic.shifted(self, other)

    def __mul__(self, other: Any) -> Function:
        if isinstance(other, Function):
            return products.product(self, other)
        return arithmetic.scaled(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Function:
        return self * -1

    def __sub__(self, other: Any) -> Function:
        if isinstance(other, Function):
            return arithmetic.add(self, other, -1.0)
        return arithmetic.shifted(self, -arithmetic.numbers(self, other))

    def __rsub__(self, other: Any) -> Function:
        return -self + other

    def __truediv__(self, other: Any) -> Function:
        if isinstance(other, Function):
            return _maps().mapped(np.divide, [self, other])
        return arithmetic.divided(self, other)

    def __rtruediv__(self, other: Any) -> Function:
        return _maps().mapped(np.divide, [other, self])

    def __pow__(self, exponent: Any) -> Function:
        if isinstance(exponent, Real) and float(exponent).is_integer() and float(exponent) >= 0:
            return arithmetic.power(self, int(float(exponent)))
        return _maps().mapped(np.power, [self, exponent])

    def __rpow__(self, base: Any) -> Function:
        return _maps().mapped(np.power, [base, self])

    def __abs__(self) -> Function:
        return _maps().mapped(np.abs, [self])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return _maps().by_ufunc(ufunc, method, operands, options)

    def __array_function__(self, call: Any, types: Any, operands: Any, options: Any) -> Any:
        return _maps().by_function(call, operands, options)

    def with_network(
        self, network: Network, axes: dict[int, Axis] | None = None, loose: bool = False
    ) -> Function:
        """A function like this one with other coefficients, and other `axes` by position."""
        space = self.space
        if axes:
            space = Space(tuple((dict(enumerate(space.axes)) | axes).values()), space.outputs)
        return Function(space, network, self.outside, self.tabular, loose, self.precision)

    def rescaled(self, scale: Array, offset: Array) -> Function:
        """``scale * f + offset``, with an entry of each for each output."""
        return arithmetic.rescaled(self, scale, offset)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `qtt.load` reads. A failed save leaves an older file whole.

        Parameters
        ----------
        path
            Where to write it.

        Examples
        --------
        >>> import numpy as np, qtt, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     qtt.interpolate(np.sqrt).save(f"{folder}/root.qtt")
        ...     print(f"{qtt.load(f'{folder}/root.qtt')(0.25):.6f}")
        0.500000
        """
        from qtt.files import save

        save(self, path)

    def __repr__(self) -> str:
        return (
            f"<qtt.Function of {', '.join(outlined(v).describe() for v in self.variables)}: "
            f"level {self.level}, degree {self.degree}, ranks up to {max(self.ranks.values())}, "
            f"complexity {self.complexity}>"
        )

    def _each(self, values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else tuple(values)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.space, self.network)


def _maps() -> Any:
    """Maps are built on interpolation, which needs this module."""
    return import_module("qtt.functions.maps")
