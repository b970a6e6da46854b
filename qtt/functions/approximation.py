"""Attempts at a callable, each guided by the misses of the last, until one passes its check."""

from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import numpy as np

from qtt.functions.arguments import warn
from qtt.functions.attempts import Attempt, Attempts
from qtt.functions.checking import TINY, Check, Evidence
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
RUNGS = 10.0 ** -np.arange(-1, 15) / MARGIN  # The accuracies tried under a budget.
GOALS = 10.0 ** -np.arange(2, 16, 2)  # The tolerances tried under a cap on the ranks.
HOPELESS = 10  # After a goal is missed by this factor, no tighter one is tried.
LOOSER = 10.0 ** -np.arange(7)
KEEPING = 1e-6  # So much tighter an attempt keeps a named peak that is too narrow to count in L².


@dataclass
class Approximation:
    """The `named` points must be kept, and the `spots` are only checked. Both are shares.

    If it `is_stepped`, looser tolerances are met first. That is slower, but suits a low `max_rank`.
    """

    sampler: Sampler
    tol: float
    checks: int
    named: Array
    spots: Array
    rng: np.random.Generator
    max_rank: int | None = None
    digits: str | None = None
    is_stepped: bool = False
    best: Check | None = None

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
        with suppress(BudgetError):
            self._measure_noise()
            if self._step_down() if self.is_stepped else self._search(self.tol):
                self._keep_named()
        with suppress(BudgetError):  # Values that were forgotten count again.
            if self.best and self.best.error > self.tol / SAFETY and evidence.widen():
                self._judged(Attempt(self.best.function, self.best.error), self.tol)
            if self.best is None or self.best.error > 1 / 2:
                self._judged(Attempt(self._mean()), self.tol)
        best = self.best or self._unchecked_mean()
        if best.error > self.tol:
            warn(
                f"The relative error is about {best.error:.1e}, above tol={self.tol:g}, after "
                f"{sampler.evaluations} evaluations. {self._remedy(best.function)}"
            )
        elif not best.is_whole and evidence.may_hide_wells:
            warn(
                f"The relative error is about {best.error:.1e}, unless f has more peaks: the "
                "budget ran out in the search for them. Raise budget."
            )
        return best.function

    def _step_down(self) -> bool:
        """Search for fixed goals, the loosest first, until `tol` is met or out of reach.

        So a tighter `tol` does all the work of a looser one, and keeps its result if that is best.
        """
        for goal in GOALS:
            self._search(goal)
            best = cast(Check, self.best)
            if best.error <= self.tol < goal:  # A loose check does not follow up small misses.
                best.error = max(best.error, self.evidence.check(best.function, self.tol).error)
            if best.error <= self.tol / SAFETY or best.error > HOPELESS * goal:
                break
        return best.error <= self.tol / SAFETY

    def _search(self, tol: float) -> bool:
        """Whether an attempt passes. The one of least error is kept as `best`."""
        stalls, is_full = 0, False
        margin = MARGIN * self.sampler.outputs**0.5  # One output may get the error of all.
        for attempt in range(ATTEMPTS):
            accuracy, is_last = max(tol / margin / 4**attempt, self.noise), True
            earlier = self.best if attempt else None
            for made in self._made(accuracy, attempt):
                check = self._judged(made, tol)
                if check.error <= tol / SAFETY and self.evidence.widen():
                    check = self._judged(made, tol)
                if check.error <= tol / SAFETY:
                    return True
                self.evidence.learn(check)
                is_explained = max(made.error, self.noise) > max(tol, check.error / 10)
                is_explained |= self._is_capped(made.function) and attempt > 0
                is_last, is_full = is_last and (made.is_full or is_explained), made.is_full
            assert self.best is not None
            stalls = stalls + 1 if earlier and self.best.error > earlier.error / 2 else 0
            if is_last or stalls == 2:
                break
            if not self.sampler.is_spent:  # Otherwise what is left may still pay for a peak.
                self.evidence.renew()
        # A rank that is cut off can spoil interpolation, and then a looser aim does better.
        for aim in LOOSER[(10 * accuracy < LOOSER) & is_full & (not self.is_stepped)]:
            attempts = self._made(accuracy, attempt + 1, aim)
            for made in attempts:
                self._judged(made, tol)
            if all(made.is_full for made in attempts):
                break
        return False

    def _judged(self, made: Attempt, tol: float) -> Check:
        check = self.evidence.check(made.function, tol)
        check.error = max(check.error, made.error)
        if self.best is not None:
            self.evidence.recheck(self.best, check)
            self.evidence.recheck(check, self.best)
        if self.best is None or check.error <= self.best.error:
            self.best = check
        return check

    def _measure_noise(self) -> None:
        evidence, count = self.evidence, min(PROBES, self.evidence.checks // 8)
        x = self.rng.permutation(evidence.guides if len(evidence.guides) else evidence.even[::7])
        self.sampler.set_units(evidence.sizes)
        noise = self.sampler.noise(self.sampler.placed(x[:count]))
        self.noise = float(np.clip(NOISE_MARGIN * noise, BEST_ACCURACY, 0.9))

    def _made(self, accuracy: float, attempt: int, loose: float = 0.0) -> list[Attempt]:
        """Under a budget, fixed looser aims come first, and the best result so far is kept."""
        sampler, evidence = self.sampler, self.evidence
        sampler.set_units(evidence.sizes)
        hints, guides = [self._with_outputs(x) for x in (evidence.hints, evidence.guides)]
        most = MAX_RANK if self.max_rank is None else min(MAX_RANK, 2 * self.max_rank + 16)
        aims, self.latest = [max(accuracy, loose)], (accuracy, attempt)
        if sampler.budget < np.inf and not loose:
            aims = RUNGS[: 1 + np.count_nonzero(2 * accuracy < RUNGS)].tolist()
        found, seed = list[list[Attempt]](), self.rng.integers(2**63)
        try:
            for aim in aims:
                rng = np.random.default_rng(seed)  # Then each aim reuses the points of the last.
                attempts = Attempts(sampler, aim, self.noise, hints, guides, most, attempt, rng)
                found.append(
                    [self._finished(made, accuracy) for made in attempts.made(self.digits)]
                )
        except BudgetError:
            if not found:
                raise

        def error(attempts: list[Attempt]) -> float:
            return max(accuracy, min(evidence.estimate(made.function) for made in attempts))

        best = min(reversed(found), key=error) if len(found) > 1 else found[0]
        return sorted(best, key=lambda made: made.function.complexity)

    def _finished(self, made: Attempt, accuracy: float) -> Attempt:
        function = made.function.round(accuracy)
        if self.max_rank is not None and max(function.ranks.values()) > self.max_rank:
            function = function.round(0, self.max_rank)
        return made._replace(function=function * (self.sampler.units * (self.evidence.sizes > 0)))

    def _keep_named(self) -> None:
        check, (accuracy, attempt) = cast(Check, self.best), self.latest
        evidence, tighter = self.evidence, max(KEEPING * accuracy, self.noise)
        if not len(self.named) or tighter > accuracy / 10:
            return
        heights = np.abs(self.sampler(self.sampler.placed(self.named))).max(axis=1).clip(1)

        def miss(each: Check) -> float:
            return float((evidence.misses(each.function, self.named) / heights).max())

        for made in self._made(tighter, attempt) if miss(check) > self.tol else ():
            other = evidence.check(made.function, self.tol)
            if other.error <= self.tol / SAFETY and miss(other) < miss(check):
                self.best = other
                return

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
        return Function(space, network) * self.evidence.means

    def _unchecked_mean(self) -> Check:
        shares = np.abs(self.evidence.means) / np.maximum(self.evidence.sizes, TINY)
        error = float(np.sqrt(1 - min(shares.min(), 1) ** 2))
        return Check(self._mean(), error, [], self.named, False)

    def _is_capped(self, f: Function) -> bool:
        return self.max_rank == max(f.ranks.values())

    def _remedy(self, result: Function) -> str:
        if self.evidence.is_cut_short or self.sampler.is_spent:
            return (
                "Raise budget or tol. A narrow feature that the budget left unseen would add to it."
            )
        if self._is_capped(result):
            return "Raise max_rank or tol."
        return (
            "f may be noisy, unbounded or of high rank: raise tol or narrow the domain, or use "
            "qtt.fit_select on samples of a noisy f."
        )
