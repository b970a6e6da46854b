"""What is known of a callable: where its mass lies, and where an approximation misses it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.exploration import (
    Rule,
    climbed,
    joined,
    largest,
    nested,
    reflected,
    spread,
    zoomed,
)
from qtt.functions.integrals import output_sizes
from qtt.functions.layouts import is_interleaved
from qtt.functions.sampler import BudgetError, Sampler
from qtt.kernels.compiler import Array

if TYPE_CHECKING:
    from qtt.functions.function import Function

ZERO_SEARCH = 64  # A function that seems to be zero is checked at this many times the points.
WELL_SEARCH = 16  # In many variables, a well shows beside a wider one in very little of the domain.
CONCENTRATED = 16  # Mass is sought if it lies in less than one part in this many of the domain.
SEARCHED_OUTPUTS = 16
PEAKS, CLIMBERS, NEIGHBOURS = 64, 8, 8
GUIDES, POPULATION = 256, 128
BOXES, FEWEST_BOXES = 96, 12
SUSPECT = 0.5  # A miss of this many tolerances may be the foot of a narrow peak.
ROUGH = 0.3
CHECKING, FEWEST_CHECKS = 1 / 8, 24  # This share of a budget goes to the first check.
FEWEST_HITS = 4  # Checks on a peak. With more, another like it is missed under 2% of the time.
TINY = np.finfo(float).tiny


@dataclass
class Check:
    """An approximation's relative `error`, the rules that measured it, and where it peaks."""

    function: Function
    error: float
    rules: list[Rule]
    tops: Array


class Evidence:
    """All points here are shares of the domain. Each output is measured against its own size.

    Attributes
    ----------
    hints
        Points at which an approximation must be right.
    guides
        More points that matter, to draw from.
    spots
        Points that every check looks at and around.
    drawn
        How many even points a budget has paid for so far.
    """

    def __init__(
        self, sampler: Sampler, checks: int, named: Array, spots: Array, rng: np.random.Generator
    ) -> None:
        self.sampler, self.wanted, self.rng, self.variables = sampler, checks, rng, named.shape[1]
        self.checks = max(sampler.affordable(checks, CHECKING), FEWEST_CHECKS)
        self.hints, self.guides, self.spots = named, named[:0], np.vstack([named, spots])
        self.masses: list[Rule] = []
        self.drawn, self.known = self.checks, named[:0]
        self.climbers, self.population = sampler.scaled(CLIMBERS), sampler.scaled(POPULATION, 16)

    def explore(self) -> None:
        """Find the size of each output, and the peaks of any that is concentrated."""
        sampler = self.sampler
        at_spots = np.abs(sampler.at(self.spots))
        values = sampler.at(x := spread(self.checks, self.variables, self.rng))
        with suppress(BudgetError):
            for _ in range(0 if at_spots.any() else ZERO_SEARCH):
                if values.any():
                    break
                more = spread(self.checks, self.variables, self.rng)
                values, x = sampler.at(more), more
        self.means, values = values.mean(axis=0), np.abs(values)
        self.even, tops = x, values.max(axis=0)
        squares = np.square(values / np.maximum(tops, TINY))
        self.sizes = tops * np.sqrt(squares.mean(axis=0))
        self.hints = np.vstack([self.hints, x[squares.max(axis=1).argmax()]])
        shares = squares.mean(axis=0) ** 2 / np.maximum(np.square(squares).mean(axis=0), TINY)
        sought = np.flatnonzero((shares < 1 / CONCENTRATED) & (tops > 0))[:SEARCHED_OUTPUTS]
        self.is_concentrated, self.narrowest = len(sought) > 0, shares[sought].min(initial=1)
        for output in sought:
            self._seek(output, _even(x, values[:, output]), sampler.scaled(PEAKS // len(sought)))
        if len(at_spots):  # A peak that only they show has some size, though it is not yet known.
            self.sizes = np.maximum(self.sizes, 1e-8 * at_spots.max(axis=0))

    def _seek(self, output: int, even: Rule, climbers: int) -> None:
        def score(x: Array) -> Array:
            return np.abs(self.sampler.at(x)[:, output])

        starts = even.take(largest(even.scores, climbers))
        starts = starts.take(starts.scores > 0)
        with self.sampler.sparing(1 / 2):
            peaks, heights = climbed(score, starts.x, starts.scores, self._spacing, self.rng)
        self.hints = np.vstack([self.hints, peaks[heights > 1e-16 * heights.max()]])
        self.spots = np.vstack([self.spots, peaks])
        self.masses.append(rule := nested(score, even, 0.0, self.population, self.rng))
        self.sizes[output] = rule.norm
        self.guides = np.vstack([self.guides, _leading(rule, self.rng)])
        self.hints = np.vstack([self.hints, rule.x[rule.scores.argmax()]])

    def renew(self) -> None:
        """Draw fresh points for the next check, as the last ones have guided an attempt."""
        self.sampler.at(x := spread(self.checks, self.variables, self.rng))
        self.even = x

    def widen(self, share: float) -> None:
        """Spend a share of the remaining budget on the even points that are still wanted."""
        if (count := self.sampler.affordable(self.wanted - self.drawn, share)) > 0:
            self.sampler.at(x := spread(count, self.variables, self.rng))
            self.even, self.drawn = np.vstack([self.even, x]), self.drawn + count

    def revisit(self) -> None:
        """Let later checks look at every point that a budget has paid for."""
        self.known = np.vstack([self.known[:0], *self.sampler.visited])

    def check(self, f: Function, tol: float) -> Check:
        """The largest of several estimates, as each may overlook a place but none invents one."""
        sampler, score, rules = self.sampler, partial(self.misses, f), self._first_rules(f)
        worst = self.even[largest(rules[0].scores, self.climbers)]
        starts, level = self._starts(f, rules, tol), max(tol, *(rule.norm for rule in rules))
        with sampler.sparing(1 / 2):
            tops, heights = climbed(score, starts.x, starts.scores, self._spacing, self.rng)
        rows, count = (
            np.flatnonzero(heights > 2 * level),
            sampler.affordable(BOXES * len(tops), 2 / 3),
        )
        if len(rows := rows[largest(heights[rows], count // FEWEST_BOXES)]):
            least, boxes = (
                (level / heights[rows] / 4).clip(1e-145) ** 2,
                min(count // len(rows), BOXES),
            )
            rules += zoomed(score, tops[rows], least, boxes, len(self.even), self.rng)
        if self.variables > 1:
            rules[0] = nested(score, rules[0], level / 4, self.population, self.rng)
        tops = tops if len(tops) else worst
        return Check(f, max(rule.norm for rule in rules), rules, tops)

    def estimate(self, f: Function) -> float:
        """The error at the points whose values are known."""
        rules = [_even(self.even, 0), *self.masses]
        return max(rule._replace(scores=self.misses(f, rule.x)).norm for rule in rules)

    def recheck(self, check: Check, other: Check) -> None:
        """Another check may have found a place that this one overlooked."""
        for rule in other.rules:
            error = rule._replace(scores=self.misses(check.function, rule.x)).norm
            check.error = max(check.error, error)

    def learn(self, check: Check) -> None:
        """Let the places where an approximation failed guide the next."""
        least = max(rule.norm for rule in check.rules) / 10
        rules = [rule for rule in check.rules if rule.norm >= least]
        worst = [
            rule.x[largest(rule.parts, self.climbers if len(rule.x) > BOXES else 1)]
            for rule in rules
        ]
        if self.variables == 1:  # There a hint costs next to nothing.
            worst += [self.spots[largest(self.misses(check.function, self.spots), GUIDES)]]
        self.hints = np.unique(np.vstack([self.hints, check.tops, *worst]), axis=0)
        self.spots = np.vstack([self.spots, check.tops])
        self.guides = np.vstack([self.guides, _leading(joined(rules), self.rng)])

    def misses(self, f: Function, x: Array) -> Array:
        """At each point, the largest error of any output over that output's size."""
        return _relative(self._gaps(f, x), self.sizes) if len(x) else np.empty(0)

    def _gaps(self, f: Function, x: Array) -> Array:
        values = self.sampler.values(points := self.sampler.placed(x))
        return np.abs(f.values(points).reshape(values.shape) - values)

    def _first_rules(self, f: Function) -> list[Rule]:
        """The misses at the even points and where the mass is, which also settle the sizes."""
        rules = [_even(self.even, 0), *self.masses]
        gaps, own = [self._gaps(f, rule.x) for rule in rules], output_sizes(f)
        # An approximation knows its size better than samples do, if it is any good.
        for sizes in (np.where(own > 0, own, self.sizes), self.sizes):
            rules = [
                r._replace(scores=_relative(g, sizes)) for r, g in zip(rules, gaps, strict=True)
            ]
            if max(rule.norm for rule in rules) <= ROUGH:
                break
        self.sizes = sizes
        return rules

    def _starts(self, f: Function, rules: list[Rule], tol: float) -> Rule:
        """The misses that may be the feet of narrow peaks."""
        rules = [*rules]
        with self.sampler.sparing(3 / 4):
            rules += (_even(x, self.misses(f, x)) for x in self._probes(f))
        worst = joined([rule.take(largest(rule.parts, self.climbers)) for rule in rules])
        worst = worst.take(worst.scores > SUSPECT * tol)
        return joined([worst, self._unexplained(f, rules[0])]) if self.is_concentrated else worst

    def _unexplained(self, f: Function, even: Rule) -> Rule:
        """Where f is faint but the approximation lacks much of it: the tail of an unknown well."""
        count = self.sampler.affordable(min(WELL_SEARCH * self.checks, 2**20), 1 / 4)
        if self.is_concentrated and 3 < self.variables <= 32 and count > len(even.x):
            x = self.rng.random((count, self.variables))
            even = _even(x, self.misses(f, x))
        heights = (np.abs(self.sampler.at(even.x)) / np.maximum(self.sizes, TINY)).max(axis=1)
        is_lacking = (even.scores > heights / 10) & (even.scores < 1.01 * heights)
        lacking = even.take(is_lacking)
        return lacking.take(largest(lacking.scores, 2 * self.climbers))

    def _probes(self, f: Function) -> list[Array]:
        """Points near corners of the domain and of cells, and at every distance from the spots."""
        probes, count = (
            [self.known] * (len(self.known) > 0),
            self.sampler.scaled(self.checks // 8, 16),
        )
        if self.variables > 1:
            probes.append(_near_corners(min(count, 1024), self.variables, self.rng))
        if is_interleaved(f):  # A feature that just clips a cell's corner is easily lost.
            x = self.rng.choice(np.vstack([self.hints, self.guides]), count)
            coarse, fine = np.sort(self.rng.integers(1, max(f.level) + 2, (2, count, 1)), axis=0)
            x = (
                np.round(x * 2.0**coarse) / 2.0**coarse
                + self.rng.uniform(-1, 1, x.shape) / 2.0**fine
            )
            probes.append(reflected(x))
        if len(self.spots):
            x = self.spots.repeat(NEIGHBOURS, axis=0)
            sides = nearness(len(x), self.variables, self.rng)
            probes += [self.spots, reflected(x + sides * self.rng.uniform(-0.5, 0.5, x.shape))]
        return probes

    @property
    def is_cut_short(self) -> bool:
        """Whether a budget paid for fewer checks than were wanted."""
        return self.drawn < self.wanted

    @property
    def may_hide_peaks(self) -> bool:
        """Whether a budget left so few checks that a peak like those found could be missed."""
        return self.is_cut_short and self.narrowest * self.drawn < FEWEST_HITS

    @property
    def _spacing(self) -> float:
        return float(self.checks ** (-1 / self.variables) / 2)


def default_checks(variables: int) -> int:
    """In two or three variables more points still find narrower peaks, at a fair price."""
    return 2**15 if variables in (2, 3) else 2**13


def nearness(count: int, variables: int, rng: np.random.Generator) -> Array:
    """A column of random sides of boxes, whose volumes have any order of magnitude."""
    return 1e-15 ** (rng.random((count, 1)) / min(variables, 10))


def _relative(gaps: Array, sizes: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.minimum((gaps / np.maximum(sizes, TINY)).max(axis=1), 1e150)


def _even(x: Array, scores: Array | float) -> Rule:
    return Rule(x, np.broadcast_to(scores, len(x)), np.full(len(x), 1 / len(x)))


def _leading(rule: Rule, rng: np.random.Generator) -> Array:
    """Points drawn by the score itself, which reaches further into the tails than its square."""
    with np.errstate(divide="ignore"):
        odds = np.log(rule.scores) + np.log(rule.volumes)
    rows = largest(odds + rng.gumbel(size=len(odds)), GUIDES)
    return rule.x[rows[odds[rows] > odds.max() - 20]]


def _near_corners(count: int, variables: int, rng: np.random.Generator) -> Array:
    """Most often the lowest and highest. In several variables the error can gather in one."""
    distances = rng.random((count, variables)) ** rng.choice([1, 4], (count, 1))
    distances = (distances * nearness(count, variables, rng)).clip(1e-9)
    is_high = rng.random((count, variables)) < rng.choice([0, 0.5, 0.5, 1], (count, 1))
    return np.where(is_high, 1 - distances, distances)
