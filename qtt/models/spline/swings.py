"""A guard against curves that swing between samples, which the evidence cannot see."""

from collections.abc import Sequence

from qtt.models.envelope import Envelope
from qtt.models.spline.ends import Power
from qtt.models.spline.posterior import Posterior

CERTAIN = 30  # In standard errors, which a prior that adapts to each gap understates.
SINGULAR = 9.0  # How much more a power of x may bend at an end. More would let it swing there.


def swings(fit: Posterior, others: Sequence[Posterior]) -> bool:
    """Whether the fit leaves the envelope of its values at the samples, and is unsure of it.

    Its doubt is its variance and its distance from the best such fit of another degree.
    """
    if len(fit.series) < 3:
        return False
    ends = SINGULAR if Power.name in fit.part_names else 1.0
    envelope = Envelope.of(fit.series.x, fit.series.y - fit.residuals, ends)
    values = fit.curve(points := envelope.points)
    excess = envelope.excess(values)
    if excess.sum() <= envelope.tolerance:
        return False
    doubt = fit.noise * fit.variance(points)
    rivals = [
        other
        for other in others
        if other.splines.degree != fit.splines.degree and other.part_names == fit.part_names
    ]
    if rivals:
        doubt += (max(rivals, key=lambda rival: rival.evidence).curve(points) - values) ** 2
    return bool(excess @ (excess < CERTAIN**2 * doubt) > envelope.tolerance)
