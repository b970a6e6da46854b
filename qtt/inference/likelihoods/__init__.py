"""How a sample scatters about its mean. Each likelihood is one file, and serves every model."""

from qtt.inference.likelihoods.base import Likelihood
from qtt.inference.likelihoods.bernoulli import Bernoulli
from qtt.inference.likelihoods.gamma import Gamma
from qtt.inference.likelihoods.normal import Normal
from qtt.inference.likelihoods.poisson import Poisson
from qtt.inference.likelihoods.student import Student

__all__ = ["Bernoulli", "Gamma", "Likelihood", "Normal", "Poisson", "Student"]
