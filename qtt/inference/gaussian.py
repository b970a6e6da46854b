"""Least squares under a Gaussian prior, in its two dense forms.

See Rasmussen and Williams, *Gaussian Processes for Machine Learning*, sections 2.1 and 2.2.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import blas

from qtt.kernels.compiler import Array
from qtt.kernels.triangles import inverse_root

ROUNDING = 1e-15  # Of its trace, what a covariance's eigenvalues may be out by.


class Gaussian:
    """A positive definite `matrix` A, which is overwritten, and a vector `side` b.

    Attributes
    ----------
    root
        The lower triangular F with FᵀF = A⁻¹.
    solution
        A⁻¹b.
    """

    def __init__(self, matrix: Array, side: Array | None = None) -> None:
        self.root = inverse_root(matrix)
        self._whitened = np.zeros(len(matrix)) if side is None else self.root @ side
        self.solution = self.root.T @ self._whitened

    @cached_property
    def inverse(self) -> Array:
        return self.root.T @ self.root

    @cached_property
    def diagonal(self) -> Array:
        """That of A⁻¹."""
        return np.einsum("ij,ij->j", self.root, self.root)

    @property
    def squares(self) -> float:
        """bᵀA⁻¹b."""
        return float(self._whitened @ self._whitened)

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.root.diagonal()).sum())

    def forms(self, columns: Array) -> Array:
        """cᵀA⁻¹c for each column c."""
        whitened = blas.dtrmm(1.0, self.root, columns, lower=1)
        return np.einsum("ij,ij->j", whitened, whitened)


class WeightSpace(Gaussian):
    """The posterior of coefficients, from ΦᵀWΦ, ΦᵀWy and a prior precision for each.

    All is in units of the noise variance. `solution` is the mean, and `forms(features)` the
    variance of the fitted values. The `gram` matrix is overwritten.
    """

    def __init__(self, gram: Array, side: Array | None, ridge: Array | float) -> None:
        self.ridge = ridge
        gram[np.diag_indices(len(gram))] += ridge
        super().__init__(gram, side)

    @property
    def dofs(self) -> Array:
        """The share of each coefficient that the samples determine. They sum to the hat's trace."""
        return 1 - self.ridge * self.diagonal

    def draw(self, rng: np.random.Generator) -> Array:
        """A deviation from the mean."""
        return self.root.T @ rng.normal(size=len(self.root))


class FunctionSpace(Gaussian):
    """The posterior given values `y`, from their prior `covariance` and their `noises`.

    `solution` holds the weight of each sample's kernel, and `forms(covariances)` the variance that
    the samples remove. The covariance is overwritten.
    """

    def __init__(self, covariance: Array, y: Array | None, noises: Array) -> None:
        self.noises = noises + ROUNDING * (covariance.trace() + noises.sum())
        covariance[np.diag_indices(len(noises))] += self.noises
        super().__init__(covariance, y)

    @property
    def residuals(self) -> Array:
        return self.noises * self.solution

    @property
    def leverages(self) -> Array:
        """How much the fit at each sample moves with its value."""
        return 1 - self.noises * self.diagonal

    @property
    def cost(self) -> float:
        """Minus the log marginal likelihood, up to a constant."""
        return (self.squares + self.log_determinant) / 2

    @cached_property
    def by_covariance(self) -> Array:
        """The derivative of the cost by each entry of the covariance."""
        return (self.inverse - np.outer(self.solution, self.solution)) / 2
