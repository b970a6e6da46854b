"""The picture of a regression."""

import numpy as np
from matplotlib.axes import Axes

from qtt.fits.regression import Fit
from qtt.functions.drawing import curve_points, draw_function, spanning
from qtt.kernels.compiler import Array
from qtt.plots.canvas import axes, label
from qtt.plots.functions import (
    GREY,
    draw_agreement,
    draw_band,
    draw_curve,
    draw_outliers,
    draw_samples,
)

MOST_DOTS = 1000  # More would hide a surface.
MOST_SEARCHED = 30_000  # Among more points, finding room for a legend takes seconds.


def draw_fit(fit: Fit, ax: Axes | None, output: int | str | None) -> Axes:
    columns = list(range(len(fit.outputs))) if output is None else [fit.output_column(output)]
    variables = fit.latent.variables
    if len(variables) == 1:
        return _draw_curves(fit, axes(ax), columns)
    column, samples = columns[0], fit.samples
    if len(variables) == 2:
        ax = draw_function(
            fit.latent if fit.is_complex else fit.function, ax, column, fit.outputs[column]
        )
        if samples and len(samples.x) <= MOST_DOTS:
            x, y = (v.shown(values) for v, values in zip(variables, samples.x.T, strict=True))
            draw_samples(ax, x, y, colour="k")
        if fit.rows:
            draw_outliers(
                ax, *(v.shown(own) for v, own in zip(variables, fit.rows.aside.T, strict=False))
            )
        return ax
    if samples is None:
        raise ValueError("This plot needs the samples, and the fit was saved with samples=False.")
    ax = axes(ax, width=5, height=4.5)
    predicted = fit.means(samples.x)[:, column]
    draw_agreement(ax, samples.observed[:, column], predicted, fit.outputs[column])
    if fit.rows and len(fit.rows.aside):
        x, y = np.split(fit.rows.aside, [len(variables)], axis=1)
        draw_outliers(ax, y[:, column].clip(*ax.get_xlim()), fit.means(x)[:, column])
        ax.legend()
    return ax


def _draw_curves(fit: Fit, ax: Axes, columns: list[int]) -> Axes:
    (axis,), lone, samples = fit.latent.space.axes, len(columns) == 1, fit.samples
    places = spanning(axis, curve_points(fit.latent))
    # The samples' own places keep the curve true where they crowd, as on a logarithmic axis.
    x = axis.variable.shown(np.union1d(places, samples.x) if samples else places)
    values = fit(x, outside="clip")
    bands = [fit.interval(x, kind=kind, outside="clip") for kind in ("function", "prediction")]
    # A fit drawn over another takes the next colour, and adds one entry to the legend.
    earlier = sum(line.get_linestyle() != "None" or line.get_marker() == "_" for line in ax.lines)
    is_keyed = lone and not earlier
    for place, column in enumerate(columns, earlier):
        colour, curve = f"C{place}", _column(values, column)
        if samples:
            dots = axis.variable.shown(samples.x[:, 0]), samples.observed[:, column]
            name = "means of samples" if samples.scatter.any() else "samples"
            draw_samples(ax, *dots, name * is_keyed, GREY if lone else colour)
        name = f"fit {place + 1}" if earlier else "fit"
        draw_curve(ax, x, curve, name if lone else fit.outputs[column], colour)
        low, high = ax.dataLim.intervaly
        for band, name, alpha in zip(bands, ("function", "new sample"), (0.35, 0.12), strict=True):
            ends = [_column(end, column) for end in band]
            draw_band(ax, x, ends, f"95%, {name}" * is_keyed, colour, alpha)
        # Bands may grow without bound far from the samples, so only a narrow part makes room.
        room = np.quantile(ends[1] - curve, 0.25)
        ax.dataLim.intervaly = min(low, curve.min() - room), max(high, curve.max() + room)
    if fit.rows and lone:
        draw_outliers(
            ax, axis.variable.shown(fit.rows.aside[:, 0]), fit.rows.aside[:, 1 + columns[0]]
        )
    label(ax, (axis.variable.name, fit.outputs[columns[0]] if lone else "outputs"))
    if len(columns) <= 10:
        ax.legend(loc="best" if len(x) < MOST_SEARCHED else "upper right")
    return ax


def _column(values: Array, column: int) -> Array:
    # Complex values are drawn as their real and imaginary parts.
    return np.ascontiguousarray(values).view(float).reshape(len(values), -1)[:, column]
