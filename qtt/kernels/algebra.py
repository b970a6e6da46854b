"""Sums, products and contractions of whole networks, in one call each.

The tensors lie one after another in a flat array. Row k of `shapes` is tensor k's shape, padded
in front with ones. `shared` marks the axes that run over a leaf's features. A tensor's rows are
its runs along the last axis.
"""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def add(
    first: Array,
    first_shapes: Array,
    second: Array,
    second_shapes: Array,
    result: Array,
    shapes: Array,
    factor: float,
) -> None:
    """Add each first tensor into the leading corner of the result's, and each second opposite.

    The second's last tensor is multiplied by `factor`.
    """
    at, first_at, second_at = 0, 0, 0
    room = np.empty(max(_most_rows(first_shapes), _most_rows(second_shapes)), np.int64)
    for node in range(len(shapes)):
        strides = _strides(shapes[node])
        corner = at
        for axis in range(len(strides)):
            corner += (shapes[node, axis] - second_shapes[node, axis]) * strides[axis]
        starts = _row_starts(first_shapes[node], strides, room)
        first_at += _add_rows(first[first_at:], first_shapes[node, -1], result[at:], starts, 1.0)
        starts = _row_starts(second_shapes[node], strides, room)
        width, gain = second_shapes[node, -1], factor if node == len(shapes) - 1 else 1.0
        second_at += _add_rows(second[second_at:], width, result[corner:], starts, gain)
        at += shapes[node, 0] * strides[0]


@kernel
def multiply(
    first: Array,
    first_shapes: Array,
    second: Array,
    second_shapes: Array,
    result: Array,
    shapes: Array,
    shared: Array,
) -> None:
    """Kronecker products of the tensors, entry by entry along shared axes.

    Each shared axis also brings a factor, the square root of its size.
    """
    at, first_at, second_at = 0, 0, 0
    steps = np.empty((3, shapes.shape[1]), np.int64)
    room = np.empty((4, max(_most_rows(first_shapes), _most_rows(second_shapes))), np.int64)
    for node in range(len(shapes)):
        one, other, strides = first_shapes[node], second_shapes[node], _strides(shapes[node])
        features = 1
        for axis in range(len(strides)):
            common = shared[node, axis]
            steps[0, axis] = strides[axis] * (1 if common else other[axis])
            steps[1, axis] = 0 if common else strides[axis]
            steps[2, axis] = features if common else 0
            features *= one[axis] if common else 1
        starts, feature = _row_starts(one, steps[0], room[0]), _row_starts(one, steps[2], room[1])
        shifts = _row_starts(other, steps[1], room[2])
        other_feature = _row_starts(other, steps[2], room[3])
        gain, width = np.sqrt(features), np.uint64(other[-1])
        for i in range(len(starts)):
            for j in range(len(shifts)):
                if feature[i] == other_feature[j]:
                    # Unsigned indices spare numba's test for negative ones, so the loop vectorises.
                    target = np.uint64(at + starts[i] + shifts[j])
                    source = np.uint64(second_at + j * other[-1])
                    for a in range(one[-1]):
                        factor = gain * first[first_at + i * one[-1] + a]
                        for b in range(width):
                            result[target + b] = factor * second[source + b]
                        target += width
        at += shapes[node, 0] * strides[0]
        first_at += len(starts) * one[-1]
        second_at += len(shifts) * other[-1]


@kernel
def pass_up(entries: Array, shapes: Array, nodes: Array, inputs: Array, messages: Array) -> None:
    """Set row `nodes[k]` of `messages` to tensor k fed the rows `inputs[k]`, for each k in turn."""
    at = 0
    for k in range(len(shapes)):
        weights = np.ones(1, messages.dtype)
        for axis in range(shapes.shape[1] - 1):
            size, previous = shapes[k, axis], weights
            weights = np.empty(len(previous) * size, messages.dtype)
            for i in range(len(previous)):
                for j in range(size):
                    weights[i * size + j] = previous[i] * messages[inputs[k, axis], j]
        rank = shapes[k, -1]
        total = np.zeros(rank, messages.dtype)
        for weight in weights:
            row = entries[at : at + rank]
            for j in range(rank):
                total[j] += weight * row[j]
            at += rank
        for j in range(rank):
            messages[nodes[k], j] = total[j]


@kernel
def _add_rows(rows: Array, width: int, target: Array, starts: Array, gain: float) -> int:
    for row in range(len(starts)):
        source, at = np.uint64(row * width), np.uint64(starts[row])
        for k in range(np.uint64(width)):
            target[at + k] += gain * rows[source + k]
    return len(starts) * width


@kernel
def _most_rows(shapes: Array) -> int:
    most = 1
    for shape in shapes:
        count = 1
        for axis in range(len(shape) - 1):
            count *= shape[axis]
        most = max(most, count)
    return most


@kernel
def _strides(shape: Array) -> Array:
    strides = np.ones(len(shape), np.int64)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


@kernel
def _row_starts(shape: Array, steps: Array, starts: Array) -> Array:
    """For each row of a tensor, the sum over the other axes of its index times the axis's step."""
    starts[0], done = 0, 1
    for axis in range(len(shape) - 2, -1, -1):
        for row in range(done, done * shape[axis]):
            starts[row] = starts[row - done] + steps[axis]
        done *= shape[axis]
    return starts[:done]
