"""Printing a run: its worst rows, and figures for each kind of problem."""

from collections.abc import Iterable, Sequence
from math import isnan, nan

import numpy as np

from benchmarks import report
from benchmarks.survey.errors import FLOOR
from benchmarks.survey.problems import Problem
from benchmarks.survey.records import Row

AXES = ("form", "source", "target", "design", "noise", "size", "outputs", "runs")
DEEP_LEVEL = 7
# A failure enters a geometric mean as this ratio, and no other row as more.
WORST_RATIO = 1e6


def _known(values: Iterable[float]) -> np.ndarray:
    return np.array([value for value in values if not isnan(value)])


def _mean(values: Iterable[float]) -> float:
    known = _known(values)
    return float(known.mean()) if len(known) else nan


def _median(values: Iterable[float]) -> float:
    known = _known(values)
    return float(np.median(known)) if len(known) else nan


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(_mean(np.log(_known(ratios).clip(1 / WORST_RATIO, WORST_RATIO)))))


def structure(row: Row) -> str:
    """The period or deep level that was selected, if any."""
    if row.periods > 0 or "waves" in row.family:
        return "period"
    # Splines and powers are stored at deep levels too, but only a network selects one.
    network = any(word in row.family for word in ("rank", "network", "tensor", "digit"))
    return f"level {row.level:.0f}" if network and row.level >= DEEP_LEVEL else ""


def changes(row: Row, stored: dict[str, Row]) -> tuple[float, float]:
    """The error and the time, over those of the stored run."""
    old = stored.get(row.name, Row(row.name))
    error = 1.0 if row.error == old.error else row.error / old.error
    return error, row.seconds / old.seconds if old.seconds else nan


def _table(header: Sequence[str], lines: Sequence[Sequence[object]]) -> None:
    """Leave out the columns in which nothing was measured."""
    cells = [["" if isinstance(c, float) and isnan(c) else c for c in line] for line in lines]
    used = [k for k in range(len(header)) if any(line[k] != "" for line in cells)]
    if used:
        report.table([header[k] for k in used], ([line[k] for k in used] for line in cells))


def print_rows(rows: Sequence[Row], stored: dict[str, Row], count: int) -> None:
    """The worst against the peers, and then those that lost most against the stored run."""

    def line(row: Row) -> list[object]:
        ratios = [row.error, row.over_peer, row.peer, *changes(row, stored), row.stated]
        bands = [row.function, row.prediction]
        return [row.name, *ratios, *bands, row.seconds, row.failure or row.family, structure(row)]

    def badness(row: Row) -> tuple[float, float]:
        return np.inf if row.failure else 0 if isnan(row.over_peer) else row.over_peer, row.error

    header = ["problem", "error", "over peer", "peer", "over stored", "time over stored"]
    header += ["stated over true", "function", "prediction", "s", "family", "structure"]
    _table(header, [line(row) for row in sorted(rows, key=badness, reverse=True)[:count]])
    lost = [row for row in rows if changes(row, stored)[0] > 1.01]
    if lost and count:
        print(f"\n{len(lost)} rows lost over 1% against the stored run.")
        lost.sort(key=lambda row: changes(row, stored)[0], reverse=True)
        _table(header, [line(row) for row in lost[:count]])


def print_kinds(problems: Sequence[Problem], rows: Sequence[Row], stored: dict[str, Row]) -> None:
    groups = {"all": list(rows)}
    for axis in AXES:
        for problem, row in sorted(
            zip(problems, rows, strict=True), key=lambda pair: pair[0].kinds.get(axis, "")
        ):
            if axis in problem.kinds:
                groups.setdefault(f"{axis}: {problem.kinds[axis]}", []).append(row)

    def line(kind: str, group: list[Row]) -> list[object]:
        ratios = _known(row.over_peer for row in group)
        peers = geometric_mean(ratios), _mean(ratios <= 1.3), _mean(ratios > 2)
        before = map(geometric_mean, zip(*(changes(row, stored) for row in group), strict=True))
        stated = _median(row.stated for row in group)
        bands = _mean(row.function for row in group), _mean(row.prediction for row in group)
        seconds = float(_known(row.seconds for row in group).sum()) or nan
        structured = _mean(bool(structure(row)) for row in group)
        return [kind, len(group), *peers, *before, stated, *bands, structured, seconds]

    header = ["kind", "problems", "over peer", "within 1.3", "over 2", "over stored"]
    header += ["time over stored", "stated over true", "function", "prediction", "structure", "s"]
    _table(header, [line(kind, group) for kind, group in groups.items()])
    print(f"\n{sum(bool(row.failure) for row in rows)} of {len(rows)} problems raised.")
    for kind in ("source: simulator", "runs: runs=10", "runs: runs=40"):
        # Where both errors are at the floor, their ratio of 1 says nothing.
        inexact = [row for row in groups.get(kind, []) if row.error > FLOOR or row.stated != 1]
        stated = _known(row.stated for row in inexact)
        if len(stated):
            median, decile = np.quantile(1 / stated.clip(1 / WORST_RATIO), [0.5, 0.9])
            print(f"True over stated RMSE, {kind.split()[1]}, {len(stated)} inexact fits:", end=" ")
            print(f"median {median:.3g}, ninth decile {decile:.3g}.")
