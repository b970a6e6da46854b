# The public names. Each is imported when it is first used.

from . import bases, theory
from .files import load
from .fits.classifier import Classifier, fit_classifier
from .fits.density import Density, fit_density
from .fits.fixed import fit_fixed
from .fits.regression import Fit
from .fits.select import fit_select
from .functions.arguments import ToleranceWarning
from .functions.compression import compress
from .functions.function import Function
from .functions.interpolation import interpolate
from .models.plan import Search
from .selection.criterion import Selection
from .selection.slope import slope_heuristics
from .spaces.tensorization import Tensorization, tensorize
from .spaces.tree import Tree

__version__: str

__all__ = [
    "Classifier",
    "Density",
    "Fit",
    "Function",
    "Search",
    "Selection",
    "Tensorization",
    "ToleranceWarning",
    "Tree",
    "bases",
    "compress",
    "fit_classifier",
    "fit_density",
    "fit_fixed",
    "fit_select",
    "interpolate",
    "load",
    "slope_heuristics",
    "tensorize",
    "theory",
]
