"""Runs of equal values along one variable, which would prove that there is no noise.

They come from a signal that is clipped or rounded, and so hide the noise that was there.
"""

from dataclasses import replace

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.correlation import LAG, bends
from qtt.inference.estimates import CandidateTable
from qtt.inference.reweighting import Solver
from qtt.kernels.compiler import Array
from qtt.selection import criterion

LONG_RUN = 3
TIED = 0.05  # A smaller share of rows in long runs cannot hide the noise.
FEWEST_FREE = 10
KINKED = 0.3  # Bends for each change of value. A rounded curve has from 0.5 to 2.
SMOOTH = 20.0  # If the variogram grows faster, it shows the function's bends and no noise.
FEWEST_LEVELS, FEWEST_DECIMAL_LEVELS = 20, 8  # Fewer are more likely the steps of a staircase.


def solved_with_ties(solve: Solver, samples: Samples) -> CandidateTable:
    """The candidates, with tied values taken as no more precise than they can be."""
    if samples.x.shape[1] > 1 or samples.outputs > 1 or samples.noise:
        return solve(samples)
    y = samples.y[:, 0]
    starts = _run_starts(y)
    lengths = np.diff(starts, append=len(y))
    runs = np.repeat(lengths, lengths)
    is_tied = runs >= LONG_RUN
    if is_tied.mean() < TIED:
        table, step = solve(samples), lattice_step(np.unique(y))
        row, noise = criterion.pilot(table)
        follows_rounding = noise < step**2 / 48 and table.estimates[row].dof > len(y) / 3
        follows_rounding = follows_rounding and not _is_broken_line(samples)
        return solve(replace(samples, noise=step**2 / 12)) if follows_rounding else table
    if _is_broken_line(samples):
        return solve(samples)
    if step := _rounding_step(y[starts], samples.scale[0]):
        # The errors within a run are not independent: together they are one of variance step²/12.
        return solve(replace(samples, noise=step**2 / 12 * float(np.median(lengths))))
    hidden = 0.0 if is_staircase(samples.y) else _free_noise(samples, is_tied)
    added = (hidden * is_tied * samples.counts)[:, None]
    return solve(replace(samples, scatter=samples.scatter + added))


def is_rounded(samples: Samples) -> bool:
    """Whether they trace a smooth curve in steps, with no other noise."""
    y, is_curve = samples.y[:, 0], samples.x.shape[1] == samples.outputs == 1
    is_stepped = is_curve and bool(_rounding_step(y[_run_starts(y)], samples.scale[0]))
    return is_stepped and not _is_broken_line(samples)


def _is_broken_line(samples: Samples) -> bool:
    """Whether the values rise and fall along exact lines, which rounding would bend."""
    x, y = samples.x[:, 0], samples.y[:, 0]
    if len(x) < FEWEST_FREE:
        return False
    kinks = np.count_nonzero(np.abs(bends(x, y, 1)) > 1e-10)
    return bool(kinks < KINKED * np.count_nonzero(np.diff(y)))


def _run_starts(y: Array) -> Array:
    return np.flatnonzero(np.r_[True, np.abs(np.diff(y)) > 1e-14])


def _free_noise(samples: Samples, is_tied: Array) -> float:
    """The noise variance of the values that are not tied, by Gasser et al. (1986)."""
    x, y, weights = samples.x[~is_tied, 0], samples.y[~is_tied, 0], samples.weights[~is_tied]
    if len(x) < FEWEST_FREE:
        return 0.0
    near, far = (np.median(weights[lag:-lag] * bends(x, y, lag) ** 2) for lag in (1, LAG))
    return float(near / 0.455) if far < SMOOTH * near else 0.0


def is_staircase(y: Array) -> bool:
    """Whether values in the order of their input change only between long runs."""
    lengths = np.diff(np.flatnonzero(np.r_[True, np.diff(y[:, 0]) != 0, True]))
    return bool(np.quantile(lengths, 0.2, method="lower") >= LONG_RUN)


def _rounding_step(levels: Array, unit: float) -> float:
    """The step between the `levels` of successive runs, if they trace a rounded smooth curve."""
    if not (step := lattice_step(levels)):
        return 0.0
    rises, decimals = np.diff(levels), -np.log10(step * unit)
    is_decimal = decimals > 0.5 and abs(decimals - round(decimals)) < 1e-3
    is_smooth = np.mean(rises[1:] * rises[:-1] < 0) < 0.3 and np.median(np.abs(rises)) < 1.5 * step
    is_fine = np.ptp(levels) / step >= (FEWEST_DECIMAL_LEVELS if is_decimal else FEWEST_LEVELS)
    return step if is_smooth and is_fine else 0.0


def lattice_step(values: Array) -> float:
    """The least change between successive values, if all the changes are multiples of it."""
    changes = np.abs(np.diff(values))
    changes = changes[changes > 1e-12]
    if len(changes) < FEWEST_DECIMAL_LEVELS - 1:
        return 0.0
    multiples = changes / changes.min()
    return float(changes.min()) if np.abs(multiples - multiples.round()).max() < 1e-2 else 0.0
