"""The result of a regression."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.data.samples import Samples
from qtt.fits.base import Selected
from qtt.inference.bands import Noise, half_widths
from qtt.inference.estimates import Part
from qtt.kernels.compiler import Array
from qtt.selection.criterion import Pilot, pilot, residual_variance
from qtt.spaces.checks import one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Selected):
    """A function learned by `qtt.fit_select`, with the models that it was chosen among.

    Attributes
    ----------
    outputs
        The name of each output.
    samples
        At most 5000 of the samples, for plots.
    """

    outputs: tuple[str, ...]
    noise_model: Noise
    samples: Samples | None

    def __call__(self, *x: Any, outside: str | None = None) -> Any:
        """The values at some points, as for `qtt.Function`."""
        return self.function(*x, outside=outside)

    @property
    def noise(self) -> Any:
        """The estimated standard deviation of the noise, or an array with one for each output."""
        return _each(self.table.scale * np.sqrt(self.noise_model.variance))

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
        estimate, function = self.table.estimates[self.index], self.function
        parts = estimate.parts() or (Part(estimate.family, estimate.function()),)
        offsets = [self.table.offset, *[0 * self.table.offset] * (len(parts) - 1)]
        rules: dict[str, Any] = {"outside": function.outside, "tabular": function.tabular}
        return tuple(
            Part(name, replace(piece.rescaled(self.table.scale, offset), **rules))
            for (name, piece), offset in zip(parts, offsets, strict=True)
        )

    @property
    def periods(self) -> tuple[Any, ...]:
        """The periods that the fit uses, in its variable's units."""
        periods = self.table.estimates[self.index].periods
        if not all(variable.dates for variable in self.function.variables):
            return periods
        return tuple(np.timedelta64(round(1e6 * period), "us") for period in periods)

    @property
    def jumps(self) -> tuple[Any, ...]:
        """The places where a fit of one variable jumps."""
        jumps = self.function.variables[0].shown(self.table.estimates[self.index].jumps)
        return tuple(jumps if jumps.dtype.kind == "M" else jumps.tolist())

    def interval(
        self, x: Any, coverage: float = 0.95, kind: str = "function", *, outside: str | None = None
    ) -> tuple[Any, Any]:
        """Pointwise error bands.

        Parameters
        ----------
        x, outside
            As for a call, but several variables come in one array or table.
        coverage
            The chance that an interval holds its value.
        kind
            ``"function"`` for the true function, or ``"prediction"`` for a new observation.

        Returns
        -------
        low, high
            Each shaped like ``fit(x)``.
        """
        is_lone_number = np.isscalar(x) and len(self.function.variables) > 1
        if is_lone_number or np.ndim(coverage) or np.ndim(kind):
            raise TypeError(
                "interval takes the points as one argument: a table, or an array such as "
                "np.stack([x0, x1], axis=-1). The next is coverage, one number."
            )
        with_noise = one_of(kind, "kind", ("function", "prediction")) == "prediction"
        if isinstance(coverage, str) or not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.95, not {coverage!r}.")

        def widths(points: Array) -> Array:
            found = half_widths(
                self.table, self.index, self.noise_model, points, coverage, with_noise
            )
            return (found * self.table.scale)[:, 0 if len(self.outputs) == 1 else slice(None)]

        centre, width = self(x, outside=outside), self.function.at_points(widths, [x], outside)
        return centre - width, centre + width

    def plot(self, ax: Axes | None = None, output: int | str | None = None) -> Axes:
        """Draw the fit and its samples. Returns the axes.

        One variable gives a curve with its 95% bands, two a surface, and more the fitted
        against the observed values. With several outputs, `output` names the one to draw; by
        default all curves are drawn, or else the first output.
        """
        from qtt.fits.drawing import draw_fit

        return draw_fit(self, ax, output)

    def title(self) -> str:
        count = len(self.outputs)
        what = ", ".join(self.outputs) if count <= 5 else f"{count} outputs"
        return f"qtt.Fit of {what} from {self.table.n / count:.0f} samples"

    def facts(self) -> dict[str, str]:
        return super().facts() | {
            "noise": f"{_numbers(self.noise)} (standard deviation)",
            "error": f"{_numbers(self._error)} (root mean square, expected on new samples)",
        }

    @property
    def _error(self) -> Array:
        return self.table.scale * np.sqrt(self.new_risk(self.index))

    def _find_pilot(self) -> Pilot:
        row, noise = pilot(self.table)
        return Pilot(row, 2 * noise)

    def _estimate_risk(self, row: int) -> Array:
        estimate, n = self.table.estimates[row], self.table.n
        unexplained = np.maximum(
            residual_variance(estimate.risk, estimate.dof, n), self.noise_model.variance
        )
        # What was adapted fitted some of the noise too.
        inflation = max(estimate.inflation(), estimate.dof / n) + estimate.charge / n
        # The inflation trusts the prior, which is too sure where peaks fall between samples.
        return np.maximum(unexplained * (1 + inflation), estimate.left_out)


def _each(values: Array) -> Any:
    return float(values[0]) if len(values) == 1 else values


def _numbers(values: Any) -> str:
    ordered = np.sort(values, axis=None)
    if len(ordered) > 5:
        return f"{ordered[0]:.3g} to {ordered[-1]:.3g}"
    return ", ".join(f"{value:.3g}" for value in np.ravel(values))
