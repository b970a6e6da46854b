"""The result of a regression."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qtt.data.samples import Samples
from qtt.fits.answers import Answers, checked_coverage
from qtt.fits.findings import Findings, Rows
from qtt.functions.complex_values import from_pairs
from qtt.functions.extension import with_departures
from qtt.functions.function import Function
from qtt.functions.ppoly import jumps_of
from qtt.inference.bands import Bands
from qtt.inference.checks import Checks
from qtt.inference.estimates import Part
from qtt.inference.noise import Noise
from qtt.kernels.compiler import Array
from qtt.selection.criterion import Pilot, pilot, residual_variance
from qtt.spaces.checks import one_of, whole_number
from qtt.spaces.dates import duration

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_JUMP = 1e-6  # In deviations of y. Smaller steps between cells are errors of an exact fit.


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Answers):
    """A function learned by `qtt.fit_select`, with the models that it was chosen among.

    Call it for predictions, and print it for a summary. Calculus and arithmetic belong to its
    `function`.

    Attributes
    ----------
    outputs
        The name of each output.
    samples
        At most 5000 of the samples, for plots.
    findings, rows
        What was found out about the samples, and the user's own rows.
    is_complex
        Whether `outputs` are the real and imaginary parts of complex ones, in turn.
    bounds
        The pair (low, high) that the fit was told to stay within.

    Examples
    --------
    >>> import qtt
    >>> rng = np.random.default_rng(0)
    >>> x = rng.random(200)
    >>> fit = qtt.fit_select(x, 3 * x**2 + 0.05 * rng.normal(size=200))
    >>> print(f"{fit(1.0):.1f} {fit.function.integrate():.1f} {fit.noise:.2f}")
    3.0 1.0 0.05
    """

    outputs: tuple[str, ...]
    noise_model: Noise
    samples: Samples | None
    findings: Findings = Findings()
    rows: Rows | None = None
    is_complex: bool = False
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, *x: Any, outside: str | None = None) -> Any:
        """The mean of y at some points.

        Parameters
        ----------
        x
            An argument for each variable, or one array or table with a column for each.
        outside
            What to do past the domain, if not what the fit was told.

        Returns
        -------
        float or ndarray
            A value for each point. Several outputs add a last axis.

        Examples
        --------
        >>> import qtt
        >>> x = np.linspace(0, 1, 30)
        >>> qtt.fit_select(x, 2 * x)([0.25, 1.5], outside="extend").round(6)
        array([0.5, 3. ])
        """
        return self._joined(self.findings.likelihood.mean(self.latent(*x, outside=outside)))

    def means(self, points: Array) -> Array:
        """The mean of y at an unchecked float array (n, variables), with shape (n, outputs)."""
        latent = self.latent.values(points).reshape(len(points), len(self.outputs))
        return self.findings.likelihood.mean(latent)

    @cached_property
    def latent(self) -> Function:
        return replace(self.candidates[self.index].latent, bounds=self.bounds)

    def mean_of(self, latent: Function) -> Function:
        likelihood = self.findings.likelihood
        error = float(self.table.scale[0] * np.sqrt(self.pilot.constant / 2))
        mean = likelihood.mean_function(latent, error)
        ends = likelihood.mean(np.outer(self.bounds, np.ones(len(self.outputs))))
        low, high = float(ends.min()), float(ends.max())
        return self._paired(replace(mean, bounds=(low, high)))

    def checks(self) -> Checks:
        return self.findings.checks()

    @property
    def bands(self) -> Bands:
        likelihood = self.findings.likelihood
        return Bands(self.table, self.index, likelihood, self.noise_model, self.checks())

    @property
    def likelihood(self) -> str:
        """How the samples were taken to scatter: one of the values of `noise` in `fit_select`.

        If several outputs differ in this, their values are joined by commas.
        """
        return self.findings.likelihood.name

    @property
    def noise(self) -> Any:
        """The standard deviation of the noise, or an array with one for each output.

        Where the noise varies, this is its root mean square. It is NaN if nothing shows it.
        """
        found = self.findings.deviation
        plain = self.table.scale * np.sqrt(self.noise_model.variance)
        return _each(self._sizes(np.where(found, found, plain)))

    @property
    def residuals(self) -> Array:
        """Each row's y minus the fit, in the order of the rows as they were given."""
        if (table := self._rows().table()) is None:
            raise ValueError("The fit had too many rows to save them: compute y - fit(x).")
        count = len(self.latent.variables)
        points, y = np.split(table[1].reshape(-1, count + len(self.outputs)), [count], axis=1)
        residuals = np.full((self._rows().count, len(self.outputs)), np.nan)
        residuals[table[0]] = y - self.means(points)
        return residuals[:, 0] if len(self.outputs) == 1 else self._joined(residuals)

    @property
    def outliers(self) -> Array:
        """Whether each row was set aside as a gross error, in the same order."""
        mask = np.zeros(self._rows().count, bool)
        mask[self._rows().outliers] = True
        return mask

    @property
    def risk(self) -> Any:
        """The estimated mean squared error on new samples, or one for each output."""
        with np.errstate(over="ignore"):
            return _each(self._error**2)

    @property
    def risk_unit(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.mean(self.table.scale**2))

    @property
    def parts(self) -> tuple[Part, ...]:
        """Pieces that add up to the fit, each with a `name` and a `function`."""
        estimate = self.table.estimates[self.index]
        if self.findings.likelihood.has_link:  # The pieces of its logarithm do not add up to it.
            return (Part(estimate.family, self.function),)
        parts = estimate.parts() or (Part(estimate.family, estimate.function()),)
        offsets = [self.table.offset, *[0 * self.table.offset] * (len(parts) - 1)]
        pieces = [
            Part(name, self._paired(self._with_options(piece.rescaled(self.table.scale, offset))))
            for (name, piece), offset in zip(parts, offsets, strict=True)
        ]
        if not self.is_complex and self.function.network is not self.latent.network:
            pieces.append(Part("cut at the limits", self.function - self.latent))
        return tuple(pieces)

    @property
    def periods(self) -> tuple[Any, ...]:
        """The periods that the fit uses, in its variable's units."""
        periods = self.table.estimates[self.index].periods
        if not all(variable.dates for variable in self.latent.variables):
            return periods
        return tuple(map(duration, periods))

    @cached_property
    def jumps(self) -> tuple[Any, ...]:
        """The places where a fit of one variable jumps."""
        estimate, (variable, *others) = self.table.estimates[self.index], self.latent.variables
        places: Any = estimate.jumps
        if estimate.is_network and not (others or variable.categories or self.latent.outputs > 1):
            noise = estimate.noise or residual_variance(estimate.risk, estimate.dof, self.table.n)
            places = jumps_of(estimate.function(), max(2 * np.sqrt(noise).item(), LEAST_JUMP))
        jumps = variable.shown(places)
        return tuple(jumps if jumps.dtype.kind == "M" else jumps.tolist())

    def interval(
        self,
        x: Any,
        coverage: float = 0.95,
        kind: str = "function",
        *,
        derivative: int = 0,
        along: Any = None,
        simultaneous: bool = False,
        outside: str | None = None,
    ) -> tuple[Any, Any]:
        """Error bands for the function, for a derivative, or for new observations.

        Parameters
        ----------
        x, outside
            As for a call, but several variables come in one array or table.
        coverage
            The chance that an interval holds its value.
        kind
            ``"function"`` for the true function, or ``"prediction"`` for a new observation.
        derivative, along
            The order of the derivative to bound, and with several variables, the name or position
            of the one to take it along. Past the domain its band is NaN.
        simultaneous
            Whether `coverage` is the chance that the band holds at all these points together.

        Returns
        -------
        low, high
            Each shaped like ``fit(x)``.

        Examples
        --------
        >>> import qtt
        >>> rng = np.random.default_rng(0)
        >>> x = rng.random(200)
        >>> fit = qtt.fit_select(x, np.sin(3 * x) + 0.05 * rng.normal(size=200))
        >>> low, high = fit.interval([0.2, 0.8], derivative=1, simultaneous=True)
        >>> print(low > 0, high < 0)
        [ True False] [False  True]
        """
        is_lone_number = np.isscalar(x) and len(self.latent.variables) > 1
        if is_lone_number or np.ndim(coverage) or np.ndim(kind):
            raise TypeError(
                "interval takes the points as one argument: a table, or an array such as "
                "np.stack([x0, x1], axis=-1). The next is coverage, one number."
            )
        with_noise = one_of(kind, "kind", ("function", "prediction")) == "prediction"
        coverage, bands = checked_coverage(coverage), self.bands
        if order := whole_number(derivative, "derivative"):
            if with_noise:
                raise ValueError('A new observation has no derivative: use kind="function".')
            low, high = self._derivative_band(x, coverage, along, order, simultaneous, outside)
            return self._joined(low), self._joined(high)
        if simultaneous and with_noise:  # Šidák's rule, as each point has a noise of its own.
            coverage **= 1 / max(np.size(self(x, outside=outside)), 1)
        elif simultaneous and not self.findings.is_blind:
            coverage = self._joint_coverage(x, coverage, outside)
        band = partial(bands.of_prediction if with_noise else bands.of_function, coverage=coverage)
        ends = with_departures(self.latent, band, [x], outside)
        if self.findings.is_blind:
            ends = 0 * ends + [[-np.inf], [np.inf]]
        low, high = (
            np.moveaxis(ends[..., 0], -1, 0) if len(self.outputs) == 1 else np.moveaxis(ends, -2, 0)
        )
        return self._joined(low), self._joined(high)

    def plot(self, ax: Axes | None = None, output: int | str | None = None) -> Axes:
        """Draw the fit and its samples.

        One variable gives a curve with its 95% bands, two a surface, and more the fitted
        against the observed values.

        Parameters
        ----------
        ax
            Where to draw. By default, a new figure.
        output
            A name or a position. By default all curves are drawn, or else the first output.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import qtt
        >>> x = np.linspace(0, 1, 30)
        >>> qtt.fit_select({"time": x}, x**2).plot().get_xlabel()
        'time'
        """
        from qtt.fits.drawing import draw_fit

        return draw_fit(self, ax, output)

    def plot_residuals(self, ax: Axes | None = None, output: int | str = 0) -> Axes:
        """Draw the residuals against the one variable, or else against the fitted values.

        Parameters
        ----------
        ax
            Where to draw. By default, a new figure.
        output
            A name or a position.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import qtt
        >>> x = np.linspace(0, 1, 30)
        >>> qtt.fit_select(x, x**2).plot_residuals().get_ylabel()
        'residual of y'
        """
        from qtt.fits.residuals import draw_residuals

        return draw_residuals(self, ax, self.output_column(output))

    def title(self) -> str:
        count = len(self.outputs)
        what = ", ".join(self.outputs) if count <= 5 else f"{count} outputs"
        return f"qtt.Fit of {what} from {self.table.n / count:.0f} samples"

    def facts(self) -> dict[str, str]:
        findings, variables = self.findings, self.latent.variables
        if findings.is_blind:
            return super().facts() | {
                "noise": "unknown, as is the error: one sample cannot show it"
            }
        columns = sorted({factor.column for factor in self.noise_model.factors})
        uneven = [variables[column].name if column >= 0 else "the fit" for column in columns]
        return super().facts() | {
            **findings.facts(uneven, self.table.n - self.table.estimates[self.index].dof),
            "noise": f"{_numbers(self.noise)} (standard deviation)",
            "error": f"{_numbers(self._error)} (root mean square, expected on new samples)",
        }

    @property
    def _error(self) -> Array:
        return self._sizes(self.table.scale * np.sqrt(self.new_risk(self.index)))

    def _sizes(self, deviations: Array) -> Array:
        """A standard deviation for each of the user's outputs, or NaN if nothing shows them."""
        sizes = np.abs(np.atleast_1d(self._joined(deviations)))
        return sizes * np.nan if self.findings.is_blind else sizes

    def _joined(self, values: Any) -> Any:
        """Values whose last axis holds the outputs, with those of a complex fit paired again."""
        if not self.is_complex:
            return values
        joined = np.ascontiguousarray(values).view(complex)
        return joined[..., 0][()] if joined.shape[-1] == 1 else joined

    def _paired(self, function: Function) -> Function:
        return from_pairs(function) if self.is_complex else function

    def _rows(self) -> Rows:
        if self.rows is None:
            raise ValueError(
                "The fit was saved without its rows: compute y - fit(x), or fit again."
            )
        return self.rows

    def _portable(self) -> Self:
        return replace(super()._portable(), rows=self.rows and self.rows.for_file())

    def _find_pilot(self) -> Pilot:
        row, noise = pilot(self.table)
        return Pilot(row, 2 * noise)

    def _estimate_risk(self, row: int) -> Array:
        estimate, n = self.table.estimates[row], self.table.n
        best = self.table.estimates[self.pilot.row]
        unexplained = np.maximum(*(residual_variance(e.risk, e.dof, n) for e in (estimate, best)))
        noise = np.maximum(unexplained, estimate.noise / self.findings.likelihood.persistence)
        # Choices made from the data (the charge) fit some of the noise too.
        inflation = max(estimate.inflation(), estimate.dof / n) + estimate.charge / n
        doubt = inflation * np.maximum(unexplained, estimate.noise)
        # The inflation assumes the prior, and so misses peaks between the samples. Errors measured
        # on left-out rows are a floor.
        shown = np.maximum(estimate.left_out, self.checks().risk)
        # Under a link the formula holds for η, whose errors may lie where y hardly feels them.
        is_measured = self.findings.likelihood.has_link and self.checks().risk and estimate is best
        risk = self.findings.excess * (shown if is_measured else np.maximum(noise + doubt, shown))
        # A likelihood may imply more noise than these samples happened to show.
        return np.maximum(
            risk, (self.findings.deviation / self.table.scale) ** 2 * (1 + estimate.dof / n)
        )


def _each(values: Array) -> Any:
    return float(values[0]) if len(values) == 1 else values


def _numbers(values: Any) -> str:
    ordered = np.sort(values, axis=None)
    if len(ordered) > 5:
        return f"{ordered[0]:.3g} to {ordered[-1]:.3g}"
    return ", ".join(f"{value:.3g}" for value in np.ravel(values))
