"""Learn a function from samples as a tree tensor network, with the model chosen for you."""

from qtt import bases
from qtt.functions.compression import compress
from qtt.functions.function import Function
from qtt.spaces.tensorization import Tensorization, tensorize
from qtt.spaces.tree import Tree

__all__ = ["Function", "Tensorization", "Tree", "bases", "compress", "tensorize"]
