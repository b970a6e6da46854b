"""All that a file may hold. These names and their classes' fields are the format."""

from qtt.files.pooling import Pooled
from qtt.fits.classifier import Classifier
from qtt.fits.density import Density
from qtt.fits.regression import Fit
from qtt.functions.function import Function
from qtt.learning.bands import Noise
from qtt.learning.curves.variance import CurveVariance
from qtt.learning.density.mixture import Factors, Mixture
from qtt.learning.density.pieces import Pieces
from qtt.learning.estimates import Board, Estimate
from qtt.learning.lowrank.uncertainty import TangentVariance
from qtt.learning.outputs import SumVariance
from qtt.learning.samples import Samples
from qtt.learning.surfaces.candidates import WidenedVariance
from qtt.learning.surfaces.gridded import GridVariance
from qtt.learning.surfaces.kernel import Kernel
from qtt.learning.surfaces.patches import LatticeVariance
from qtt.learning.surfaces.posterior import Posterior
from qtt.network.network import Network
from qtt.selection.criterion import Selection
from qtt.selection.weights import Tabulated
from qtt.spaces import bases
from qtt.spaces.knots import KnotSplines
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.tree import Tree
from qtt.spaces.variables import Variable

KINDS: dict[str, type] = {
    "axis": Axis,
    "board": Board,
    "categories": bases.Categories,
    "classifier": Classifier,
    "curve variance": CurveVariance,
    "custom": bases.Custom,
    "density": Density,
    "estimate": Estimate,
    "factors": Factors,
    "fit": Fit,
    "function": Function,
    "grid variance": GridVariance,
    "hermite": bases.Hermite,
    "kernel": Kernel,
    "knot splines": KnotSplines,
    "lattice variance": LatticeVariance,
    "legendre": bases.Legendre,
    "mixture": Mixture,
    "network": Network,
    "noise": Noise,
    "pieces": Pieces,
    "pooled posterior": Pooled,
    "posterior": Posterior,
    "samples": Samples,
    "selection": Selection,
    "space": Space,
    "splines": bases.Splines,
    "sum variance": SumVariance,
    "tabulated weights": Tabulated,
    "tangent variance": TangentVariance,
    "tensorization": Tensorization,
    "tree": Tree,
    "trigonometric": bases.Trigonometric,
    "variable": Variable,
    "wavelets": bases.Wavelets,
    "widened variance": WidenedVariance,
}
