"""Places where a table's function jumps as one input passes them, found by a likelihood ratio.

Adding τ·hhᵀ to a covariance K, for a step h, raises the log marginal likelihood by
((hᵀK⁻¹y)²/(1/τ + q) − log(1 + τq))/2 with q = hᵀK⁻¹h. Cumulative sums give that for all places
at once. A jump may hold in part of the domain only, so it has a height of its own in each block of
neighbours, and on each side of one split of the rows, as in a regression tree.
"""

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.evidence import Block, observed
from qtt.models.gaussian_process.prior import JUMP, LENGTH, Prior

HEIGHT = 0.5  # τ, the variance of a jump's height.
TOLL = 2.0  # The nats that a step must gain over naming its place, and over a ramp.
RAMP = 0.06  # The share of the rows that a ramp covers on each side. So steep a rise is no jump.
DOUBT = 2.0  # A jump is spread over the places that are within so many nats of the best.
TRIES = 8

# The values of an input between which the function jumps.
Jump = tuple[float, float]


@dataclass(eq=False)
class Scan:
    """A block's `rows` among all, its K⁻¹ and K⁻¹y, and its rows' ranks in each input."""

    rows: slice
    inverse: Array
    solution: Array
    ranks: Array

    def changes(self, splits: Array) -> Array:
        """How the gain changes as a step passes each row: (splits, inputs, rows)."""
        masks, changes = np.r_[splits[:, self.rows], 1 - splits[:, self.rows]], []
        for ranks in self.ranks:
            earlier, order = self.inverse * (ranks[:, None] < ranks), ranks.argsort()
            forms = masks * (2 * masks @ earlier + self.inverse.diagonal())
            gains = _gain(*(own[:, order].cumsum(axis=1) for own in (masks * self.solution, forms)))
            changes.append(np.diff(sum(np.split(gains, 2)), prepend=0)[:, ranks])
        return np.stack(changes, axis=1)

    def gain(self, shape: Array) -> float:
        own = shape[self.rows]
        return float(_gain(own @ self.solution, own @ self.inverse @ own))

    def add(self, shape: Array) -> None:
        """Take a shape into the covariance, by Sherman and Morrison's formula."""
        own = shape[self.rows]
        pull = self.inverse @ own
        size = 1 / HEIGHT + abs(own @ pull)
        self.solution = self.solution - own @ self.solution / size * pull
        self.inverse = self.inverse - np.outer(pull, pull / size)


def found_jumps(prior: Prior, blocks: list[Block]) -> tuple[list[list[Jump]], float]:
    """Each input's jumps, and the nats that it takes to name them all."""
    jumps: list[list[Jump]] = [[] for _ in prior.inputs]
    columns = [feature.column for feature in prior.inputs]
    values = np.hstack([block.samples.x.T[columns] for block in blocks])
    orders = np.argsort(values, axis=1, kind="stable")
    ordered, reach = np.take_along_axis(values, orders, axis=1), int(RAMP * values.shape[1]) + 3
    is_open = _narrow_gaps(ordered, reach) & np.c_[[own.line.any() for own in prior.inputs]]
    if not is_open.any():
        return jumps, 0.0
    scans, name = _scans(prior, blocks, orders.argsort(axis=1)), np.log(3 * is_open.sum())
    # At first the rows are whole, or halved along one of the two inputs that interact most.
    strongest = sorted(range(len(columns)), key=prior.stretch)[-2:]
    splits = np.array([values[0] < np.inf, *(values[k] < np.median(values[k]) for k in strongest)])

    for _ in range(TRIES):
        changes = np.concatenate([scan.changes(1.0 * splits) for scan in scans], axis=-1)
        gains = np.where(is_open, np.take_along_axis(changes, orders[None], 2).cumsum(2), -np.inf)
        split, position, place = map(int, np.unravel_index(gains.argmax(), gains.shape))
        if (best := gains.max()) < name + TOLL:
            break
        own, start, end = ordered[position], place - reach, place + reach + 1
        sides, step = np.array([splits[split], ~splits[split]]), values[position] <= own[place]
        shapes = sides * np.interp(values[position], own[[start, end]], [1, 0])
        if best > sum(scan.gain(ramp) for scan in scans for ramp in shapes) + TOLL:
            likely = start + np.flatnonzero(gains[split, position, start:end] > best - DOUBT)
            jumps[position].append((own[likely[0]], own[likely[-1] + 1]))
            shapes, splits = 1.0 * sides * step, np.r_[splits, [step]]
        is_open[position, start:end] = False
        for scan in scans:
            for shape in shapes:
                scan.add(shape)
    return jumps, name * sum(map(len, jumps))


def is_sharp(prior: Prior, position: int) -> bool:
    """Whether the tuned lag across an input's jumps passes that along a ramp, unlike at a peak."""
    return bool(prior.settings[position, [JUMP, LENGTH]].sum() > np.log(2 * RAMP))


def _scans(prior: Prior, blocks: list[Block], ranks: Array) -> list[Scan]:
    scans, end = [], 0
    for block in blocks:
        found, rows = observed(prior, block), slice(end, end := end + len(block.samples.x))
        scans.append(Scan(rows, found.inverse, found.solution, ranks[:, rows].argsort().argsort()))
    return scans


def _narrow_gaps(ordered: Array, reach: int) -> Array:
    """Whether the gap after each value is narrow beside a ramp around it, as a jump's must be."""
    gaps = np.diff(ordered)[:, reach:-reach]
    spans = ordered[:, 2 * reach + 1 :] - ordered[:, : -2 * reach - 1]
    is_narrow = np.zeros(ordered.shape, bool)
    is_narrow[:, reach : -reach - 1] = (gaps > 0) & (gaps < spans / 3)
    return is_narrow


def _gain(pulls: Array, forms: Array) -> Array:
    forms = np.abs(forms)  # Rounding can take one below 0.
    return (pulls**2 / (1 / HEIGHT + forms) - np.log1p(HEIGHT * forms)) / 2
