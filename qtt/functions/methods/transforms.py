"""Fourier transforms and convolution."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qtt.functions import convolution
from qtt.functions.arguments import columns_of, tolerance
from qtt.functions.cores import sampled
from qtt.functions.dft import dft as _dft
from qtt.functions.fourier import fourier as _fourier
from qtt.functions.methods.algebra import operand

if TYPE_CHECKING:
    from qtt.functions.function import Function


def dft(
    self: Function,
    tol: float = 1e-12,
    inverse: bool = False,
    *,
    over: Any = None,
    level: Any = None,
) -> Function:
    """The discrete Fourier transform of the values on a grid.

    Parameters
    ----------
    tol
        The relative error allowed, in L².
    inverse
        Whether to follow `numpy.fft.ifftn` and not `numpy.fft.fftn`.
    over
        A variable or several, by name or position. By default, all.
    level
        Take the values at the left edges of 2^level cells: a number, or one for each variable
        that is transformed. A staircase needs none, as its own cells have one value each.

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
    columns = columns_of(self.variables, over)
    staircase = self if level is None else sampled(self, columns, level)
    return _dft(staircase, columns, tolerance(tol), inverse)


def fourier(
    self: Function, band: Any = None, tol: float = 1e-12, inverse: bool = False, *, over: Any = None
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
    >>> import numpy as np, qtt
    >>> bell = qtt.interpolate(lambda x: np.exp(-np.pi * x**2), (-6, 6))
    >>> print(f"{bell.fourier(band=(-3, 3))(1.0).real:.8f} {np.exp(-np.pi):.8f}")
    0.04321392 0.04321392
    """
    columns = columns_of(self.variables, over)
    return _fourier(self, columns, band, tolerance(tol), inverse)


def convolve(
    self: Function, other: Function, periodic: bool = False, tol: float = 1e-12
) -> Function:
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
    return convolution.convolve(self, operand(self, other), periodic, tolerance(tol))
