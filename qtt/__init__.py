"""Learn a function from samples as a tree tensor network, with the model chosen for you."""

from qtt import bases, theory
from qtt.files import load
from qtt.fits.classifier import Classifier, fit_classifier
from qtt.fits.density import Density, fit_density
from qtt.fits.fixed import fit_fixed
from qtt.fits.regression import Fit
from qtt.fits.select import fit_select
from qtt.functions.arguments import ToleranceWarning
from qtt.functions.compression import compress
from qtt.functions.function import Function
from qtt.functions.interpolation import interpolate
from qtt.learning.plan import Search
from qtt.selection.criterion import Selection
from qtt.selection.slope import slope_heuristics
from qtt.spaces.tensorization import Tensorization, tensorize
from qtt.spaces.tree import Tree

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
