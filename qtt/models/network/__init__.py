"""Networks of low rank, fitted by least squares and grown a few ranks at a time."""

from qtt.models.network.search import is_promising, jobs
from qtt.models.network.uncertainty import TangentVariance

__all__ = ["TangentVariance", "is_promising", "jobs"]
