"""A function stored as a tree tensor network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions import (
    arithmetic,
    complex_values,
    convolution,
    derivatives,
    dft,
    extension,
    extrema,
    fourier,
    integrals,
    motions,
    products,
    restriction,
    roots,
    sensitivity,
    tracing,
)
from qtt.functions.alignment import aligned
from qtt.functions.antiderivatives import antiderivative
from qtt.functions.arguments import (
    check_searchable,
    column_of,
    columns_of,
    outlined,
    rank_cap,
    read_values,
    shown_domains,
    shown_point,
    tolerance,
)
from qtt.functions.cores import read_cores, to_cores
from qtt.functions.distributions import probability, under, with_margins
from qtt.functions.evaluation import Evaluator, computed_at
from qtt.functions.ppoly import to_ppoly
from qtt.functions.simplification import rounded
from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.selection import complexities
from qtt.spaces.checks import one_of, whole_number
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree
from qtt.spaces.variables import OUTSIDE, Variable, read_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.interpolate import PPoly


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
            Real or complex arrays of shape (left rank, size, right rank).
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
            The number of each variable's digits. By default they have equally many.

        Returns
        -------
        Function

        Examples
        --------
        >>> float(Function.from_cores([[[[1], [2]]], [[[1], [10]]]])(0.8).round(9))
        20.0
        """
        return Function(*read_cores(cores, domain, degree, order, digits, levels))

    def to_cores(
        self, order: str = "msb", *, digits: str = "grouped", level: Any = None
    ) -> list[Array]:
        """The cores of a tensor train, as `from_cores` takes them.

        Parameters
        ----------
        order, digits
            As for `from_cores`.
        level
            One, or one for each variable. If given, there are binary cores alone, and they hold
            the values at the left edges of 2^level cells.

        Returns
        -------
        list of ndarray
            Those of a padded grid cover its whole box, ``f.space.axes[k].grid.domain``. Several
            outputs add a last core.

        Examples
        --------
        >>> import qtt
        >>> [core.shape[1] for core in qtt.interpolate(np.exp).to_cores(level=3)]
        [2, 2, 2]
        """
        return to_cores(self, order, digits, level)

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

    def conj(self) -> Function:
        """The complex conjugate."""
        return self.with_network(self.network.conj(), loose=self.loose)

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

    def multiply(
        self, other: Function, tol: float = 1e-12, max_rank: int | None = None
    ) -> Function:
        """The product, truncated as it is formed, so that the ranks are never multiplied.

        Parameters
        ----------
        other
            Another function. Variables are matched by name.
        tol, max_rank
            As for `round`.

        Returns
        -------
        Function

        Examples
        --------
        >>> import qtt
        >>> wave = qtt.interpolate(lambda x: np.sin(900 * x))
        >>> print(f"{wave.multiply(wave, tol=1e-8)(0.3) - np.sin(270) ** 2:z.6f}")
        0.000000
        """
        return products.multiply(self, _operand(other), tolerance(tol), rank_cap(max_rank))

    def shift(self, offset: Any) -> Function:
        """The function x ↦ f(x − offset), on the domain moved by `offset`.

        Parameters
        ----------
        offset
            A number or a duration, one for each variable, or a dict of them by name.

        Returns
        -------
        Function

        Examples
        --------
        >>> import qtt
        >>> qtt.interpolate(np.exp).shift(2).domain
        (2.0, 3.0)
        """
        return motions.shift(self, offset)

    def scale(self, factor: Any) -> Function:
        """The function x ↦ f(x / factor), on the domain multiplied by `factor`.

        Parameters
        ----------
        factor
            A number, one for each variable, or a dict of them by name. A negative one reflects.

        Returns
        -------
        Function

        Examples
        --------
        >>> import qtt
        >>> qtt.interpolate(np.exp, (1, 2)).scale(-3).domain
        (-6.0, -3.0)
        """
        return motions.scale(self, factor)

    def round(self, tol: float = 1e-12, max_rank: int | None = None) -> Function:
        """A function of lower ranks within relative L² error `tol`, unless `max_rank` cuts more."""
        result = rounded(self, tolerance(tol), rank_cap(max_rank))
        return replace(result, precision=max(self.precision, float(tol)))

    def integrate(self, over: Any = None, *, domain: Any = None) -> Any:
        """The integral: a number for each output, or a function of the variables that are left.

        Parameters
        ----------
        over
            A variable or several, by name or position. By default, all.
        domain
            The part to cover: a pair (a, b), or one for each variable in `over`.

        Notes
        -----
        Dates count in seconds and categories are summed. A variable with a Hermite basis is
        weighted by its normal density.
        """
        columns = columns_of(self.variables, over)
        return integrals.integral(restriction.narrowed(self, columns, domain), columns)

    def mean(self, over: Any = None, *, domain: Any = None) -> Any:
        """The mean over independent inputs: a number for each output, or a function of the rest.

        Parameters
        ----------
        over
            A variable or several, by name or position. By default, all.
        domain
            A pair (a, b) or a frozen `scipy.stats` distribution: one, one for each variable in
            `over`, or a dict by name. Any other variable follows the distribution that its fit was
            given or found, unless `domain` is ``"uniform"``. With none, it is uniform on its domain
            or over its categories, or normal if it has a Hermite basis.

        Returns
        -------
        float, ndarray or Function

        Examples
        --------
        >>> import qtt, scipy.stats
        >>> print(f"{qtt.interpolate(np.square, (-9, 9)).mean(domain=scipy.stats.norm()):.6f}")
        1.000000
        """
        columns = columns_of(self.variables, over)
        return integrals.mean(under(*with_margins(self, columns, domain)), columns)

    def variance(self, *, domain: Any = None) -> Any:
        """The mean square deviation from the mean.

        Parameters
        ----------
        domain
            The inputs' ranges or distributions, as for `mean`.

        Returns
        -------
        float or ndarray
            A number for each output.

        Examples
        --------
        >>> import qtt
        >>> print(f"{qtt.interpolate(lambda x: 6 * x).variance():.6f}")
        3.000000
        """
        return sensitivity.variance(self, domain)

    def sobol(self, *, domain: Any = None) -> sensitivity.Sobol:
        """Each variable's share of the variance, for independent inputs.

        It warns if the inputs of the samples that it was fitted to were correlated.

        Parameters
        ----------
        domain
            The inputs' ranges or distributions, as for `mean`.

        Returns
        -------
        Sobol
            With ``.first``, ``.second``, ``.total`` and ``.plot()``.

        Examples
        --------
        >>> import qtt
        >>> qtt.interpolate(lambda u, v: u + 2 * v).sobol().first.round(6).tolist()
        [0.2, 0.8]
        """
        return sensitivity.sobol(self, domain)

    def probability(
        self, above: float | None = None, below: float | None = None, *, domain: Any = None
    ) -> float:
        """The chance that the value is in a range, for independent inputs.

        Parameters
        ----------
        above, below
            The levels that the value must exceed and stay under. One may be left out.
        domain
            The inputs' ranges or distributions, as for `mean`.

        Returns
        -------
        float
            Exact in one continuous variable. Otherwise by importance sampling, to about 1% of the
            chance.

        Examples
        --------
        >>> import qtt
        >>> print(f"{qtt.interpolate(np.square).probability(above=0.25):.6f}")
        0.500000
        """
        return probability(self, above, below, domain)

    def maximum(self, *, domain: Any = None) -> tuple[Any, float]:
        """The pair ``(x, value)`` at the top, over the domain or a part of it.

        In one variable the search is exhaustive. In several, this is the best point found.
        """
        part = self._on(domain)
        check_searchable(part.space, self.is_complex)
        point, value = extrema.maximum(part)
        return shown_point(self.variables, point), value

    def minimum(self, *, domain: Any = None) -> tuple[Any, float]:
        """The pair ``(x, value)`` at the bottom. See `maximum`."""
        x, value = (-self).maximum(domain=domain)
        return x, 0.0 - value

    def roots(self, *, domain: Any = None) -> Array:
        """The sorted places where a function of one variable is zero, or jumps across zero.

        A stretch on which it vanishes, to within its own precision, counts once.
        """
        part = self._on(domain)
        check_searchable(part.space, self.is_complex)
        return self.variables[0].shown(roots.roots(part))

    def norm(self) -> float:
        """The root of the integral of the square, summed over outputs."""
        return integrals.norm(self)

    def inner(self, other: Function) -> Any:
        """The integral of ``f.conj() * other``, summed over outputs."""
        return integrals.inner(*aligned(self, _operand(other)))

    def derivative(self, along: Any = None, order: int = 1) -> Function:
        """The derivative `along` a variable, given by name or position. Jumps are ignored."""
        column = column_of(self.variables, along)
        return derivatives.derivative(self, column, whole_number(order, "order", least=1))

    def antiderivative(self, along: Any = None) -> Function:
        """The integral `along` a variable, from the lower end of its domain."""
        return antiderivative(self, column_of(self.variables, along))

    def dft(self, tol: float = 1e-12, inverse: bool = False, *, over: Any = None) -> Function:
        """The discrete Fourier transform of a staircase's values.

        Parameters
        ----------
        tol
            The relative error allowed, in L².
        inverse
            Whether to follow `numpy.fft.ifftn` and not `numpy.fft.fftn`.
        over
            A variable or several, by name or position. By default, all.

        Returns
        -------
        Function
            On the same cells: cell m holds ``numpy.fft.fftn(values)[m]``. With 2^l cells the
            time is linear in l. Any other number of cells goes through a dense array.

        Examples
        --------
        >>> import qtt
        >>> f = qtt.compress([1, 2, 3, 4], endpoint=False)
        >>> print(f"{f.dft()(0.25):.3f}")
        -2.000+2.000j
        """
        return dft.dft(self, columns_of(self.variables, over), tolerance(tol), inverse)

    def fourier(
        self, band: Any = None, tol: float = 1e-12, inverse: bool = False, *, over: Any = None
    ) -> Function:
        """The Fourier transform F(k) = ∫ f(x) exp(−2πikx) dx, over the domain.

        Parameters
        ----------
        band
            The frequencies wanted: a pair (a, b), or one for each variable. By default, all that
            the function's cells resolve.
        tol
            The relative error allowed, in L² over the band.
        inverse
            Whether the exponent is +2πikx.
        over
            A variable or several, by name or position. By default, all.

        Returns
        -------
        Function
            Of k on the band. Each frequency keeps the name of its variable.

        Examples
        --------
        >>> import qtt
        >>> bell = qtt.interpolate(lambda x: np.exp(-np.pi * x**2), (-6, 6))
        >>> print(f"{bell.fourier(band=(-3, 3))(1.0).real:.8f} {np.exp(-np.pi):.8f}")
        0.04321392 0.04321392
        """
        columns = columns_of(self.variables, over)
        return fourier.fourier(self, columns, band, tolerance(tol), inverse)

    def convolve(self, other: Function, periodic: bool = False, tol: float = 1e-12) -> Function:
        """The convolution ∫ f(t) g(x − t) dt, where each function is zero past its domain.

        Parameters
        ----------
        other
            The function g, of the same variables on any domain.
        periodic
            Whether this function repeats past its domain. The result is then on that domain.
        tol
            The relative error allowed, in L².

        Returns
        -------
        Function
            On the sum of the two domains, unless it is periodic.

        Examples
        --------
        >>> import qtt
        >>> box = qtt.compress([1.0])
        >>> box.convolve(box)([0.5, 1, 1.75]).round(9).tolist()
        [0.5, 1.0, 0.25]
        """
        return convolution.convolve(self, _operand(other), periodic, tolerance(tol))

    def fix(self, values: dict[Any, Any]) -> Any:
        """The function left when some variables are held at `values`, by name or position."""
        return restriction.fixed(self, read_values(self.variables, values))

    def output(self, index: int) -> Function:
        """One of several outputs."""
        return restriction.output(self, whole_number(index, "index", most=self.outputs - 1))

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

    def to_ppoly(self) -> PPoly:
        """A function of one variable as piecewise polynomials, to its own precision.

        Returns
        -------
        scipy.interpolate.PPoly
            It is NaN past the domain, and takes dates as seconds since 1970.

        Examples
        --------
        >>> import qtt
        >>> print(f"{qtt.interpolate(np.sqrt).to_ppoly()(0.25):.8f}")
        0.50000000
        """
        return to_ppoly(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a curve for one variable, or a surface for two. Returns the axes."""
        from qtt.functions.drawing import draw_function

        return draw_function(self, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `qtt.load` reads. A failed save leaves an older file whole."""
        from qtt.files import save

        save(self, path)

    def __repr__(self) -> str:
        return (
            f"<qtt.Function of {', '.join(outlined(v).describe() for v in self.variables)}: "
            f"level {self.level}, degree {self.degree}, ranks up to {max(self.ranks.values())}, "
            f"complexity {self.complexity}>"
        )

    def _on(self, domain: Any) -> Function:
        return restriction.narrowed(self, range(len(self.variables)), domain)

    def _each(self, values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else tuple(values)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.space, self.network)


def _maps() -> Any:
    """Maps are built on interpolation, which needs this module."""
    return import_module("qtt.functions.maps")


def _operand(other: Any) -> Function:
    if not isinstance(other, Function):
        raise TypeError(f"The other must be a qtt.Function, such as fit.function, not {other!r}.")
    return other
