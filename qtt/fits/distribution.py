"""What can be asked of a density, whether fitted or a marginal of one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.arguments import columns_of, shown_domains
from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.models.density.mixture import Mixture
from qtt.models.density.networks import as_function
from qtt.spaces.checks import whole_number
from qtt.spaces.variables import read_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Distribution:
    """The methods of anything that holds a `mixture`."""

    if TYPE_CHECKING:

        @property
        def mixture(self) -> Mixture: ...

        @property
        def tabular(self) -> bool: ...

    def __call__(self, *x: Any) -> Any:
        """The density at some points, given as for `qtt.Function`. It is 0 past the domain."""
        return self._at(self.mixture.values, x)

    def cdf(self, *x: Any) -> Any:
        """The probability of a sample at or below each point, in every variable."""
        return self._at(self.mixture.cdf, x)

    @property
    def domain(self) -> Any:
        """The pair (a, b), or one for each variable."""
        return shown_domains(self.mixture.variables)

    def sample(self, n: int = 1, rng: Any = None) -> Any:
        """Draw new samples.

        Parameters
        ----------
        n
            How many.
        rng
            A seed or Generator. By default each call draws others.

        Returns
        -------
        ndarray or dict
            Shaped like the samples that were fitted: (n,) or (n, variables). Several variables
            with dates or categories among them come as a dict of columns.
        """
        variables = self.mixture.variables
        points = self.mixture.sample(whole_number(n, "n"), np.random.default_rng(rng))
        columns = {v.name: v.shown(column) for v, column in zip(variables, points.T, strict=True)}
        if len(variables) == 1:
            return columns[variables[0].name].reshape((n, 1) if self.tabular else n)
        return columns if any(v.dates or v.categories for v in variables) else points

    def marginal(self, variables: Any) -> Marginal:
        """The density of one variable or several, named or by position. It is exact."""
        columns, seen = columns_of(self.mixture.variables, variables), self.seen()
        return Marginal(self.mixture.marginal(columns), seen and (seen[0][:, columns], seen[1]))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the density and its samples; of more than two variables, the first two's marginal.

        Returns the axes.
        """
        from qtt.fits.density_drawing import draw_density

        shown = self.marginal(range(min(len(self.mixture.factors), 2)))
        return draw_density(shown.mixture, shown.seen(), ax)

    def seen(self) -> tuple[Array, Array] | None:
        """The points that are kept for plots, and their counts."""
        raise NotImplementedError

    def _at(self, compute: Callable[[Array], Array], x: tuple[Any, ...]) -> Any:
        variables = self.mixture.variables
        unbounded = [replace(variable, domain=(-np.inf, np.inf)) for variable in variables]
        points, shape = read_points(unbounded, x, "nan", self.tabular)
        for variable, column in zip(variables, points.T, strict=True):
            if not variable.categories and np.isnan(column).any():
                raise ValueError(f"{variable.name} is NaN in row {np.isnan(column).argmax()}.")
        # What is left as NaN is an unknown category, which lies past the domain.
        return compute(np.where(np.isnan(points), -np.inf, points)).reshape(shape)[()]


@dataclass(frozen=True, eq=False, repr=False)
class Marginal(Distribution):
    """The density of some of a fit's variables."""

    _mixture: Mixture
    _seen: tuple[Array, Array] | None

    tabular = False

    @property
    def mixture(self) -> Mixture:
        return self._mixture

    @cached_property
    def function(self) -> Function:
        """The density as a `qtt.Function` on its domain."""
        return as_function(self.mixture)

    def seen(self) -> tuple[Array, Array] | None:
        return self._seen

    def __repr__(self) -> str:
        return f"<Marginal density of {', '.join(v.describe() for v in self.mixture.variables)}>"
