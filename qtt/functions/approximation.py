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
LOOSEST, STEP = (
    1 / 3,
    10.0,
)  # Under a cap: the first accuracy, and how far each aims below the last.
MOST_STEPS, PATIENCE = 40, 3  # So many steps in a row may fail to halve the error.
NEW = 3.0  # An error that rises by this factor shows a new feature.
SHARE = (
    1 / 8
)  # Of the remaining budget, for each check. More finds more, and leaves less to fit it.
LOOSER = 10.0 ** -np.arange(7)
KEEPING = 1e-6  # So much tighter an attempt keeps a named peak that is too narrow to count in L².


@dataclass
class Approximation:
    """The `named` points must be kept, and the `spots` are only checked. Both are shares.

    If it `is_stepped`, looser accuracies are met first. That is slower, but suits a low cap.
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
        with suppress(BudgetError):  # Values that were forgotten count again.
            self._measure_noise()
            if self._step_down() if self.is_stepped else self._search(self.tol):
                self._keep_named()
            elif self.best is None or self.best.error > 1 / 2:
                check = self._judged(Attempt(self._mean()), self.tol)
                check.error = min(check.error, 1.0)  # More only shows that f is larger.
        best = self.best or self._unchecked_mean()
        if best.error > self.tol:
            warn(
                f"The relative error is about {best.error:.1e}, above tol={self.tol:g}, after "
                f"{sampler.evaluations} evaluations. {self._remedy(best.function)}"
            )
        elif evidence.may_hide_peaks:
            warn(
                f"The result meets tol={self.tol:g} unless f has more peaks. One is so narrow that "
                "the budget may have left another unseen: raise budget, or name them in points=."
            )
        return best.function

    def _step_down(self) -> bool:
        """Whether `tol` is met under a cap. Part of a budget is kept for a last, close check."""
        seed = int(self.rng.integers(2**63))  # With one seed, an attempt reuses points of the last.
        for _ in range(ATTEMPTS):
            with self.sampler.sparing(SHARE):
                self._descend(seed)
            if self.best is None:
                return False
            before = self.best.error
            self.evidence.revisit()
            self.evidence.widen(1 / 2)
            best = self._judged(Attempt(self.best.function, before), max(self.tol, 2 * before))
            if best.error <= max(self.tol / SAFETY, NEW * before):
                break
        best.function = best.function.round(max(self.tol, best.error) / MARGIN)
        return best.error <= self.tol

    def _descend(self, seed: int) -> None:
        """Attempts that each aim a step below the least error so far.

        `tol` only says when to stop. So a tighter one does all the work of a looser one first.
        """
        evidence, stalls, attempt = self.evidence, 0, 0
        error = self.best.error if self.best else np.inf
        for _ in range(MOST_STEPS):
            accuracy = max(min(error / STEP / 4**stalls, LOOSEST), self.noise)
            found = self._made(accuracy, attempt, np.random.default_rng(seed))
            if min(evidence.estimate(made.function) for made in found) <= accuracy:
                evidence.widen(SHARE)
            for made in found:
                with self.sampler.sparing(1 - SHARE):
                    if (check := self._judged(made, STEP * accuracy)).error > accuracy:
                        evidence.learn(check)
            before, error = error, self.best.error if self.best else 1.0
            stalls = stalls + 1 if before / 2 < error <= NEW * before else 0
            attempt += stalls > 1
            is_stuck = stalls >= PATIENCE - self._is_capped(found[0].function)
            if is_stuck or (error <= self.tol / SAFETY and not evidence.is_cut_short):
                return

    def _search(self, tol: float) -> bool:
        """Whether an attempt passes. The one of least error is kept as `best`."""
        stalls, is_full = 0, False
        margin = MARGIN * self.sampler.outputs**0.5  # One output may get the error of all.
        for attempt in range(ATTEMPTS):
            accuracy, is_last = max(tol / margin / 4**attempt, self.noise), True
            earlier = self.best if attempt else None
            for made in self._made(accuracy, attempt, self.rng):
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
            self.evidence.renew()
        # A rank that is cut off can spoil interpolation, and then a looser aim does better.
        for aim in LOOSER[(10 * accuracy < LOOSER) & is_full]:
            attempts = self._made(accuracy, attempt + 1, self.rng, aim)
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

    def _made(
        self, accuracy: float, attempt: int, rng: np.random.Generator, loose: float = 0.0
    ) -> list[Attempt]:
        """Approximations, the smallest first. They may aim at a `loose` accuracy instead."""
        sampler, evidence = self.sampler, self.evidence
        sampler.set_units(evidence.sizes)
        hints, guides = [self._with_outputs(x) for x in (evidence.hints, evidence.guides)]
        most = MAX_RANK if self.max_rank is None else min(MAX_RANK, 2 * self.max_rank + 16)
        aim, self.latest = max(accuracy, loose), (accuracy, attempt)
        attempts = Attempts(sampler, aim, self.noise, hints, guides, most, attempt, rng)
        found = [self._finished(made, accuracy) for made in attempts.made(self.digits)]
        return sorted(found, key=lambda made: made.function.complexity)

    def _finished(self, made: Attempt, accuracy: float) -> Attempt:
        function = made.function.round(accuracy / (MARGIN if self.is_stepped else 1))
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

        for made in self._made(tighter, attempt, self.rng) if miss(check) > self.tol else ():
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
        return Check(self._mean(), error, [], self.named)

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
