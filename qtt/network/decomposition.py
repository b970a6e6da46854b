"""A tensor train from a dense array of any shape, by truncated SVDs."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.linalg

from qtt.kernels.compiler import Array
from qtt.network.factors import gram_basis, least_squares, needed, qr, singular_basis
from qtt.network.waiting import stoppable

NARROW = 16  # A pass over the data for fewer columns than this costs more than it saves.
BLOCK_ROWS = 256  # A narrow block of this many rows stays in the processor's cache.
COARSE = 1e-6  # A relative error above this shows in a Gram matrix, which is quicker than an SVD.
SAMPLED = 8  # Rows tried for each column. More span the rest more often, and take longer.
GOLDEN = (5**0.5 - 1) / 2
PREDICTORS = 12  # The fewest numbers that a padding block is predicted from.


def decompose(
    values: Array, splits: Sequence[tuple[int, int]], error: float, most: int | None = None
) -> list[Array]:
    """Cores whose train is within `error` of an array, in the Frobenius norm.

    Core k reads one digit of the index along axis ``splits[k][0]``, in base ``splits[k][1]``; each
    axis's digits come most significant first. Where the digits count past the end of an axis, the
    train continues the array in a way that keeps its ranks low. The ranks are not minimal:
    round the train, once for each tolerance wanted. No wide rank passes `most`, whatever the error.
    """
    return [*last_cores_first(values, splits, error, most)][::-1]


def last_cores_first(
    values: Array, splits: Sequence[tuple[int, int]], error: float, most: int | None = None
) -> Iterator[Array]:
    """The cores of `decompose`, each as it is found."""
    blocks = values[..., None]  # The last axis holds each block's coordinates in the cores so far.
    for place, (axis, base) in reversed([*enumerate(splits)]):
        rank = blocks.shape[-1]
        blocks = _joined(blocks, axis, base)
        rows = blocks.reshape(-1, base * rank)
        if not place:
            basis = rows
        elif base * rank < NARROW or base == 1:
            basis = np.eye(base * rank)
        else:
            basis = _span(rows, error / np.sqrt(len(splits)))[:most]
            blocks = (rows @ basis.conj().T).reshape(*blocks.shape[:-1], -1)
        yield basis.reshape(-1, base, rank)


def _span(matrix: Array, error: float) -> Array:
    """As `row_space`, but quicker on a tall matrix, and the rows may not be the fewest."""
    if error and (count := SAMPLED * matrix.shape[1]) < len(matrix) / 4:
        # A few rows span the rest, unless some are unlike all others. Weyl's sequence picks them.
        rows = (np.arange(count) * GOLDEN % 1 * len(matrix)).astype(int)
        values, vectors = singular_basis(matrix[rows, :, None])
        rank = needed(values, error * np.sqrt(count / len(matrix)) / 2)
        left_out = matrix @ vectors[rank:].conj().T
        if left_out.size and scipy.linalg.norm(left_out.ravel(), check_finite=False) <= error:
            return vectors[:rank]
    return row_space(matrix, error)


@stoppable
def row_space(matrix: Array, error: float) -> Array:
    """The fewest orthonormal rows, but at least one, that span a matrix's within `error`."""
    size = scipy.linalg.norm(matrix.ravel(), check_finite=False) if error else 0.0
    if min(matrix.shape) >= NARROW and 1e-100 < COARSE * size < min(error, 1e100):
        if is_wide := len(matrix) < matrix.shape[1]:
            matrix = matrix.conj().T
        values, vectors = gram_basis(matrix[:, :, None])
        kept = vectors[: needed(values, error)]
        return qr(matrix @ kept.conj().T)[0].conj().T.copy() if is_wide else kept
    values, vectors = singular_basis(_shortened(matrix)[:, :, None])
    return vectors[: needed(values, error)]


@stoppable
def row_skeleton(matrix: Array, error: float, most: int | None = None) -> tuple[Array, Array]:
    """A few rows, at least one, and the `mixing` with ``mixing @ matrix[rows]`` within `error`.

    No more than `most` rows are taken, whatever the error.
    """
    triangle, order = scipy.linalg.qr(matrix.T, mode="r", pivoting=True, check_finite=False)
    rank = needed(np.hypot.reduce(np.abs(triangle[:most]), axis=1), error)
    mixing = np.zeros((len(matrix), rank), triangle.dtype)
    if triangle[0, 0]:
        mixing[order] = scipy.linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank]).T
    return order[:rank], mixing


def _shortened(matrix: Array) -> Array:
    """A matrix of few rows with the same singular values and right singular vectors."""
    width = matrix.shape[1]
    height = max(BLOCK_ROWS, 8 * width)
    while len(matrix) >= 2 * width:
        whole = len(matrix) // height * height or len(matrix)
        blocks = matrix[:whole].reshape(-1, min(height, whole), width)
        matrix = np.concatenate(
            [np.reshape(np.linalg.qr(blocks, "r"), (-1, width)), matrix[whole:]]
        )
    return np.array(matrix, order="C")


def _joined(blocks: Array, axis: int, base: int) -> Array:
    """Join each `base` neighbours along an axis into one block."""
    while blocks.shape[axis] % base:
        following = _following(np.moveaxis(blocks, axis, 0))
        blocks = np.concatenate([blocks, np.expand_dims(following, axis)], axis)
    before, after = blocks.shape[:axis], blocks.shape[axis + 1 :]
    split = np.moveaxis(blocks.reshape(*before, -1, base, *after), axis + 1, -2)
    return split.reshape(*split.shape[:-2], -1)


def _following(slabs: Array) -> Array:
    """The slab after the last, by the linear recurrence that the last few obey best.

    Waves, exponentials and polynomials obey one exactly, so their padding adds no rank.
    """
    rank = slabs.shape[-1]
    depth = min(-(-PREDICTORS // rank), len(slabs) // 2)
    count = depth + 1 + 4 * depth * rank * rank // slabs[0].size
    recent = slabs[-max(count, 3 * depth) :]
    largest = np.abs(recent).max()
    if not depth or not largest:
        return slabs[-1]
    windows = np.lib.stride_tricks.sliding_window_view(recent / largest, depth, axis=0)
    known, targets = windows[:-1].reshape(-1, depth * rank), recent[depth:].reshape(-1, rank)
    step = max(1, len(known) // (16 * depth * rank))
    recurrence = least_squares(known[::step], targets[::step] / largest)
    predicted = (windows[-1].reshape(-1, depth * rank) @ recurrence).reshape(slabs[0].shape)
    # Wild padding would cost the true values their precision.
    return largest * predicted if np.abs(predicted).max() <= 8 else np.zeros_like(predicted)
