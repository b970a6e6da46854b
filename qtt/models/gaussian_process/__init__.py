"""Gaussian processes with Matérn kernels, for tables and scattered surfaces."""

from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.nystrom import Nystrom
from qtt.models.gaussian_process.patches import estimate_in_patches, fine_lattice, leaves_detail
from qtt.models.gaussian_process.posterior import Posterior
from qtt.models.gaussian_process.prior import Prior
from qtt.models.gaussian_process.regression import estimate, most_inducing
from qtt.models.gaussian_process.tuning import tune

__all__ = [
    "Kernel",
    "Nystrom",
    "Posterior",
    "Prior",
    "estimate",
    "estimate_in_patches",
    "fine_lattice",
    "leaves_detail",
    "most_inducing",
    "tune",
]
