"""Complex functions as pairs of real ones, and back."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network, apply
from qtt.network.surgery import Node, assembled, branch_of, without
from qtt.spaces.space import Space

if TYPE_CHECKING:
    from qtt.functions.function import Function


def part(f: Function, which: int) -> Function:
    """The real part for 0, and the imaginary part for 1."""
    if not f.is_complex:
        return f * 0 if which else f
    *others, root = _realified(f.network)
    return f.with_network(f.network.with_tensors([*others, root[..., [which]].copy()]), loose=True)


def as_pairs(space: Space, network: Network) -> tuple[Space, Network]:
    """A real function with two outputs, the real and imaginary parts, for each complex one."""
    branch = branch_of(network.with_tensors(_realified(network)))
    if space.outputs == 1:
        branch += [Node(np.eye(2), len(space.places)), Node(np.eye(2)[:, :, None])]
    else:
        picker, root = branch[-2:]
        branch[-2] = picker._replace(tensor=np.kron(picker.tensor, np.eye(2)))
        branch[-1] = Node(root.tensor.reshape(len(root.tensor), -1, 1))
    return Space(space.axes, 2 * space.outputs), assembled(branch)


def from_pairs(f: Function) -> Function:
    """The inverse of `as_pairs`: output k is ``f.output(2k) + 1j * f.output(2k + 1)``."""
    leaf, mixing = len(f.space.places), np.kron(np.eye(f.outputs // 2), [1, 1j])
    if len(mixing) == 1:
        network = without(f.network, {leaf: mixing[0]})
    else:
        network = f.network.transformed({leaf: mixing})
    return replace(f, space=Space(f.space.axes, len(mixing)), network=network)


def _realified(network: Network) -> list[Array]:
    """Real tensors in which each complex message, the root's too, is a pair (real, imaginary)."""
    tensors, is_paired = [], list[bool]()
    for tensor, family in zip(network.tensors, network.tree.children, strict=True):
        for leg, child in enumerate(family):
            if is_paired[child]:
                tensor = apply(np.kron(np.eye(tensor.shape[leg]), [[1], [1j]]), tensor, leg)
        is_paired.append(tensor.dtype.kind == "c")
        tensors.append(np.ascontiguousarray(tensor).view(float))
    return tensors
