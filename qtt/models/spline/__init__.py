"""Curves: a penalised spline on a pruned partition, plus steps, powers and waves."""

from qtt.models.spline.candidates import estimates
from qtt.models.spline.curve import Curve, Part, RandomCurve
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.series import Series
from qtt.models.spline.shape import Shape
from qtt.models.spline.splines import Splines
from qtt.models.spline.starts import first_fit
from qtt.models.spline.steps import with_steps
from qtt.models.spline.tuning import refit, settle, tune
from qtt.models.spline.variance import SplineVariance
from qtt.models.spline.warp import Warp
from qtt.models.spline.waves import Wave, with_wave

__all__ = [
    "Curve",
    "Design",
    "Part",
    "Posterior",
    "RandomCurve",
    "Series",
    "Shape",
    "SplineVariance",
    "Splines",
    "Warp",
    "Wave",
    "estimates",
    "first_fit",
    "refit",
    "settle",
    "tune",
    "with_steps",
    "with_wave",
]
