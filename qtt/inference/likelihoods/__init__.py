"""How a sample scatters about its mean. Each likelihood is one file, and serves every model."""

from qtt.inference.likelihoods.base import Likelihood
from qtt.inference.likelihoods.bernoulli import Bernoulli
from qtt.inference.likelihoods.clipped import Clipped
from qtt.inference.likelihoods.correlated import Correlated
from qtt.inference.likelihoods.gamma import Gamma
from qtt.inference.likelihoods.normal import Normal
from qtt.inference.likelihoods.poisson import Poisson
from qtt.inference.likelihoods.several import Several
from qtt.inference.likelihoods.student import Student
from qtt.inference.likelihoods.winsorised import Winsorised

BY_NAME = {
    each.name: each for each in (Normal(), Student(), Poisson(), Bernoulli(), Gamma(), Correlated())
}

__all__ = [
    "BY_NAME",
    "Bernoulli",
    "Clipped",
    "Correlated",
    "Gamma",
    "Likelihood",
    "Normal",
    "Poisson",
    "Several",
    "Student",
    "Winsorised",
]
