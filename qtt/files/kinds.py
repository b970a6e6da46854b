"""All that a file may hold. These names and their classes' fields are the format."""

from qtt.data.samples import Samples
from qtt.files.pooling import Pooled
from qtt.fits.classifier import Classifier
from qtt.fits.density import Density
from qtt.fits.regression import Fit
from qtt.functions.function import Function
from qtt.inference.bands import Noise
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.inference.smoother import WidenedVariance
from qtt.models.density.mixture import Factors, Mixture
from qtt.models.density.pieces import Pieces
from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.patches import LatticeVariance
from qtt.models.gaussian_process.posterior import Posterior
from qtt.models.grid.candidates import GridVariance
from qtt.models.network.uncertainty import TangentVariance
from qtt.models.spline.variance import CurveVariance
from qtt.network.network import Network
from qtt.search.outputs import SumVariance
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
    "board": CandidateTable,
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
