"""Learning the probabilities of classes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qtt.data.dataset import Dataset
from qtt.data.labels import read_labels
from qtt.data.reading import read_source
from qtt.data.samples import KEPT_SAMPLES, Samples
from qtt.execution.executor import running
from qtt.fits.priced import Priced
from qtt.inference.softmax import softmax
from qtt.kernels.compiler import Array
from qtt.models.plan import Search, read_plan
from qtt.search.classes import PRICE, explore
from qtt.selection.criterion import Selection
from qtt.spaces.checks import one_of
from qtt.spaces.variables import OUTSIDE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Priced):
    """A classifier learned by `qtt.fit_classifier`.

    `function` has a score for each class, and the probabilities are the scores' softmax.

    Attributes
    ----------
    labels, dtype
        What `classes` is made from.
    samples
        At most 5000 of the samples, for plots. Their `y` counts each class.
    """

    labels: tuple[Any, ...]
    dtype: str
    samples: Samples | None

    @cached_property
    def classes(self) -> Array:
        """The labels, in the order of the probabilities' columns."""
        return np.fromiter(self.labels, object, len(self.labels)).astype(self.dtype)

    def __call__(self, *x: Any, outside: str | None = None) -> Any:
        """The likeliest label at some points, given as for `qtt.Function`.

        With ``outside="nan"``, the label of a point past the domain is None.
        """
        chances = self.probabilities(*x, outside=outside)
        labels, unknown = self.classes[chances.argmax(axis=-1)], np.isnan(chances[..., 0])
        return np.where(unknown, np.array(None), labels)[()] if unknown.any() else labels

    def probabilities(self, *x: Any, outside: str | None = None) -> Array:
        """The probability of each of `classes`, along a last axis. None is exactly 0."""
        return self.function.at_points(self.chances, x, outside)

    def chances(self, points: Array) -> Array:
        """`probabilities` at an unchecked float array (n, variables)."""
        scores = self.function.values(points).reshape(len(points), len(self.labels))
        return softmax(np.ascontiguousarray(scores.T)).T

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the classes and the samples. Returns the axes.

        One variable gives the probabilities, two the classes' regions, and more a table of the
        samples' classes against the predicted ones.
        """
        from qtt.fits.classifier_drawing import draw_classifier

        return draw_classifier(self, ax)

    def _portable(self) -> Self:
        if not _is_plain(self.labels):
            raise TypeError(
                "A file holds labels that are numbers, text, datetime64 or tuples of the first "
                f"two, not {self.labels}. Fit with such labels, or pickle the classifier."
            )
        return super()._portable()

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        numbered = replace(self, labels=tuple(range(len(self.labels))), dtype="i8")
        return _labelled, (*Priced.__reduce__(numbered), self.labels, self.dtype)

    def facts(self) -> dict[str, str]:
        names = [*map(str, self.classes[:10]), *["..."] * (len(self.labels) > 10)]
        loss = f"{self.risk:.3g} (log loss, expected on new samples)"
        return {"classes": ", ".join(names)} | super().facts() | {"risk": loss}


def fit_classifier(
    x: Any,
    labels: Any,
    *,
    domain: Any = None,
    outside: str = "raise",
    missing: str = "raise",
    counts: Any = None,
    levels: Any = None,
    degrees: Any = None,
    bases: Any = None,
    tree: Any = "auto",
    search: Search | None = None,
    selection: Selection | None = None,
    rng: Any = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Classifier:
    """Learn the probabilities of classes under log loss, and choose the model.

    Parameters
    ----------
    x
        Inputs of shape (n,) or (n, variables), or a table.
    labels
        Each sample's class: anything hashable. There may be up to 100 classes.
    domain, outside, missing, counts
        As for `qtt.fit_select`.
    levels, degrees, bases, tree, search, selection, rng, progress, workers
        As for `qtt.fit_select`.

    Examples
    --------
    >>> x = np.random.default_rng(0).random(200)
    >>> fit = fit_classifier(x, np.where(x < 0.3, "low", "high"))
    >>> fit([0.1, 0.9]).tolist(), fit.probabilities(0.9).round(2).tolist()
    (['low', 'high'], [1.0, 0.0])
    """
    selection, outside = Selection.read(selection), one_of(outside, "outside", OUTSIDE)
    classes, codes = read_labels(labels, may_miss=missing != "raise")
    with running(workers, progress) as executor:
        indicators = np.vstack([np.eye(len(classes)), np.full(len(classes), np.nan)])[codes]
        source = read_source(
            x, indicators, domain=domain, counts=counts, bases=bases, missing=missing
        )
        dataset = Dataset.read(source)
        samples, layout, bases = dataset.samples, dataset.layout, dataset.bases
        seen = samples.observed.round(12) * samples.weights[:, None]
        present = seen.any(axis=0)  # A class may have had counts of zero only.
        classes, seen = classes[present], seen[:, present]
        samples = replace(
            samples,
            y=seen,
            scatter=0 * seen,
            scale=np.ones(len(classes)),
            offset=np.zeros(len(classes)),
        )
        table = explore(
            samples, seen, read_plan(samples, levels, degrees, bases, tree, search, rng), executor
        )
        plain = classes.astype(np.int64) if classes.dtype.kind in "mM" else classes
        kept = samples.thinned(KEPT_SAMPLES)
        fit = Classifier(
            table,
            selection,
            outside,
            layout.tabular,
            PRICE,
            tuple(plain.tolist()),
            classes.dtype.str,
            kept,
        )
        _ = fit.function  # Choose now, so that any error comes from this call.
    return fit


def _is_plain(label: Any) -> bool:
    return (
        all(map(_is_plain, label))
        if type(label) is tuple
        else type(label) in (bool, int, float, str)
    )


def _labelled(read: Callable[..., Any], data: Any, labels: tuple[Any, ...], dtype: str) -> Any:
    return replace(read(*data), labels=labels, dtype=dtype)
