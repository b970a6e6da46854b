"""The results that version 1 did not store, by the formulas of the release that wrote it.

These formulas are part of that format. They must not follow changes in `qtt.selection`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from qtt.files.checks import check_types
from qtt.files.schema import Kind
from qtt.functions.function import Function
from qtt.inference.estimates import SIZES, CandidateTable
from qtt.inference.noise import Factor, Noise
from qtt.inference.stored import StoredTable
from qtt.kernels.compiler import Array

NETWORKS = ("low rank", "projection", "truncated grid")  # The families that are networks.


def noise(variance: Array, freedom: float, points: Array, ratios: Array) -> Noise:
    """As if it followed the one variable. `converted` knows whether there are more."""
    factors = (Factor(output, 0, points, own) for output, own in enumerate(ratios.T))
    return Noise(variance, freedom, tuple(each for each in factors if (each.ratios != 1).any()))


def converted(kind: Kind, board: CandidateTable, price: float | None = None, **own: Any) -> Any:
    """A regression, or with a `price` a density or a classifier."""
    if price is not None:
        own["akaike_constant"] = price
    elif len(board.estimates[0].function().variables) > 1:  # The noise followed the fitted value.
        factors = tuple(replace(each, column=-1) for each in own["noise_model"].factors)
        own["noise_model"] = replace(own["noise_model"], factors=factors)
    check_types(kind.holder, {"table": board, **own})
    networks = [replace(each, is_network=each.family in NETWORKS) for each in board.estimates]
    rows = range(len(board.estimates))
    columns = {name: board.column(name) for name in SIZES}
    columns["sparse"] = np.array([_non_zeros(board.function(row)) for row in rows], float)
    with np.errstate(invalid="raise", divide="raise"):
        found = _akaike(board, price) if price is not None else _squares(board, own["noise_model"])
        unsettled: Any = {"selection": None, "verdict": None}
        table = StoredTable(
            n=board.n,
            scale=board.scale,
            offset=board.offset,
            estimates=networks,
            columns=columns,
            **found,
            **unsettled,
        )
        verdict = kind.holder(table=table, **own).verdict.settled()
    return kind.holder(table=replace(table, selection=own["selection"], verdict=verdict), **own)


def _akaike(table: CandidateTable, price: float) -> dict[str, Any]:
    risks, dofs, weights = map(table.column, ("risk", "effective", "model_weight"))
    return {
        "guard_terms": {},
        "pilot_row": int(np.argmin(risks + price * (dofs + weights) / table.n)),
        "constant": price,
        "new_risks": np.outer(risks + price * dofs / table.n, np.ones(len(table.scale))),
        "rivals": (),
    }


def _squares(table: CandidateTable, noise: Any) -> dict[str, Any]:
    n, names = table.n, ("risk", "effective", "model_weight", "freedom")
    risks, dofs, weights, freedoms = map(table.column, names)
    inflations = np.maximum([each.inflation() for each in table.estimates], dofs / n)
    freedoms = np.maximum(n - dofs, freedoms)
    luck = np.exp(np.minimum(2 * (weights + 1) / np.maximum(freedoms, 1e-3), 200))
    variances = _unexplained(risks, dofs, n)
    scores = variances * (1 + inflations) * luck
    best = int(np.lexsort((dofs, scores))[0])

    freedom = max(freedoms[best], 1.0)
    order = np.argsort(scores, kind="stable")
    rivals = order[scores[order] <= scores[best] * np.exp(12 / freedom)][:5]
    odds = (scores[best] / scores[rivals]) ** (freedom / 4)
    new_risks = [
        np.maximum(np.maximum(_unexplained(e.risk, e.dof, n), noise.variance) * factor, e.left_out)
        for e, factor in zip(table.estimates, 1 + inflations + weights / n, strict=True)
    ]
    mallows = risks + 2 * variances[best] * (dofs + weights) / n
    return {
        "guard_terms": {"guard": np.maximum(scores - mallows, 0)},
        "pilot_row": best,
        "constant": 2 * float(variances[best]),
        "new_risks": np.reshape(new_risks, (len(risks), len(table.scale))),
        "rivals": tuple(zip(rivals.tolist(), (odds / odds.sum()).tolist(), strict=True)),
    }


def _unexplained(risk: Any, dof: Any, n: float) -> Array:
    return np.maximum(risk, 1e-30) * n / np.maximum(n - dof, 1e-3)


def _non_zeros(function: Function) -> int:
    network = function.network
    counts = [np.count_nonzero(tensor) for tensor in network.tensors]
    unused = sum(counts[node] - network.ranks[node] for node in network.bare)
    return min(int(sum(counts) - unused), function.complexity)
