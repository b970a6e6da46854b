"""Attempts at a callable, each guided by the misses of the last, until one passes its check."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from qtt.functions.arguments import warn
from qtt.functions.attempts import Attempt, Attempts
from qtt.functions.checking import Check, Evidence
from qtt.functions.function import Function
from qtt.functions.pieces import MAX_RANK
from qtt.functions.sampler import BudgetError, Sampler
from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree

ATTEMPTS = 8
PROBES = 12
NOISE_MARGIN = 4
MARGIN = 30  # Each step aims this far below the tolerance, as the errors of all steps add up.
SAFETY = 2  # An estimate of the error may be too small by this factor.
BEST_ACCURACY = 1e-15
RUNGS = 10.0 ** -np.array([0.5, 1, 2, 3, 4, 6, 8, 10, 12])  # The accuracies tried under a budget.
KEEPING = 1e-6  # So much tighter an attempt keeps a named peak that is too narrow to count in L².


@dataclass
class Approximation:
    """The `named` points must be kept, and the `spots` are only checked. Both are shares."""

    sampler: Sampler
    tol: float
    checks: int
    named: Array
    spots: Array
    rng: np.random.Generator
    max_rank: int | None = None
    digits: str | None = None

    def run(self) -> Function:
        sampler = self.sampler
        evidence = self.evidence = Evidence(sampler, self.checks, self.named, self.spots, self.rng)
        with sampler.sparing(0.6):
            evidence.explore()
        if not evidence.sizes.any():
            warn(
                f"f is zero at all {sampler.evaluations} points tried. If it is not zero "
                "everywhere, say where with points=, or narrow the domain."
            )
            return self._mean()
        best = self._best() or evidence.check(self._mean(), self.tol)
        if best.error > 1:
            best = min(best, evidence.check(self._mean(), self.tol), key=lambda check: check.error)
        if best.error > self.tol:
            warn(
                f"The relative error is about {best.error:.1e}, above tol={self.tol:g}, after "
                f"{sampler.evaluations} evaluations. {self._remedy(best.function)}"
            )
        return best.function

    def _best(self) -> Check | None:
        evidence, tol, best, stalls = self.evidence, self.tol, None, 0
        with suppress(BudgetError):
            self._measure_noise()
            for attempt in range(ATTEMPTS):
                accuracy, is_last = max(tol / MARGIN / 4**attempt, self.noise), True
                least = np.inf if best is None else best.error
                for made in sorted(
                    self._made(accuracy, attempt), key=lambda m: m.function.complexity
                ):
                    check = evidence.check(made.function, tol)
                    check.error = max(check.error, made.error)
                    if check.error <= tol / SAFETY:
                        return self._keeping_named(check, accuracy, attempt)
                    if best is not None:
                        evidence.recheck(best, check)
                        least = max(least, best.error)
                    best = check if best is None or check.error <= best.error else best
                    evidence.learn(check)
                    is_explained = max(made.error, self.noise) > max(tol, check.error / 10)
                    is_last &= made.is_full or is_explained
                assert best is not None
                stalls = stalls + 1 if best.error > least / 2 else 0
                if is_last or stalls == 2 or self.sampler.is_spent:
                    break
                evidence.renew()
        return best

    def _measure_noise(self) -> None:
        evidence, count = self.evidence, min(PROBES, self.checks // 8)
        x = self.rng.permutation(evidence.guides if len(evidence.guides) else evidence.even[::7])
        self.sampler.set_units(evidence.sizes)
        noise = self.sampler.noise(self.sampler.placed(x[:count]))
        self.noise = float(np.clip(NOISE_MARGIN * noise, BEST_ACCURACY, 0.9))

    def _made(self, accuracy: float, attempt: int) -> list[Attempt]:
        """Under a budget, looser aims come first, so that there is a result when it runs out."""
        sampler, sizes = self.sampler, self.evidence.sizes
        sampler.set_units(sizes)
        hints, guides = [self._with_outputs(x) for x in (self.evidence.hints, self.evidence.guides)]
        most = MAX_RANK if self.max_rank is None else min(MAX_RANK, 2 * self.max_rank + 16)
        aims = RUNGS[(10 * accuracy < RUNGS) & (sampler.budget < np.inf) & (not attempt)]
        found, seed = list[Attempt](), self.rng.integers(2**63)
        try:
            for aim in [*aims, accuracy]:
                rng = np.random.default_rng(seed)  # Then each aim reuses the points of the last.
                found = Attempts(sampler, aim, self.noise, hints, guides, most, attempt, rng).made(
                    self.digits
                )
        except BudgetError:
            if not found:
                raise
        results = []
        for function, error, is_full in found:
            function = function.round(accuracy)
            if self.max_rank is not None and max(function.ranks.values()) > self.max_rank:
                function, is_full = function.round(0, self.max_rank), True
            results.append(Attempt(function * (sampler.units * (sizes > 0)), error, is_full))
        return results

    def _keeping_named(self, check: Check, accuracy: float, attempt: int) -> Check:
        evidence, tighter = self.evidence, max(KEEPING * accuracy, self.noise)
        if not len(self.named) or tighter > accuracy / 10:
            return check
        heights = np.abs(self.sampler(self.sampler.placed(self.named))).max(axis=1).clip(1)

        def miss(each: Check) -> float:
            return float((evidence.misses(each.function, self.named) / heights).max())

        with suppress(BudgetError):
            for made in self._made(tighter, attempt) if miss(check) > self.tol else ():
                other = evidence.check(made.function, self.tol)
                if other.error <= self.tol / SAFETY and miss(other) < miss(check):
                    return other
        return check

    def _with_outputs(self, shares: Array) -> Array:
        """Points, each followed by an output: every one if there are few, or else the largest."""
        points, outputs = self.sampler.placed(shares), self.sampler.outputs
        if outputs > 4 and len(points):
            return np.column_stack([points, np.abs(self.sampler(points)).argmax(axis=1)])
        return np.column_stack(
            [points.repeat(outputs, 0), np.arange(len(points) * outputs) % outputs]
        )

    def _mean(self) -> Function:
        axes = tuple(Axis.polynomial(variable, 0, 0) for variable in self.sampler.variables)
        space = Space(axes, self.sampler.outputs)
        network = Network.rank_one(space.grouped(Tree.linear(len(axes))), space.constant())
        return Function(space, network) * self.sampler.at(self.evidence.even).mean(axis=0)

    def _remedy(self, result: Function) -> str:
        if self.sampler.is_spent:
            return "Raise budget or tol."
        if self.max_rank == max(result.ranks.values()):
            return "Raise max_rank or tol."
        return (
            "f may be noisy, unbounded or of high rank: raise tol or narrow the domain, or use "
            "qtt.fit_select on samples of a noisy f."
        )
