"""Files that a release wrote open in every later one. They are never written again."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from qtt.files.schemas import FIRST_VARIANCES, KINDS
from qtt.models.density.networks import TERM_ERROR
from tests import alterations
from tests.answers import answers, growth

SAVED = Path(__file__).parent / "saved"


FEATURES = {"v1-custom": growth, "v2-custom": growth}
FILES = pytest.mark.parametrize("path", sorted(SAVED.glob("*.qtt")), ids=lambda path: path.stem)


def read_points(points):
    return points if isinstance(points, dict) else np.array(points)


def tolerance(path, name, model):
    """How far an answer may be from that on the processor that wrote the file."""
    if path.stem.startswith("v1") and name in ("complexities 3", "penalties 3"):
        return 0.03  # Version 1 counts non-zeros on loading, and rounding decides a few of them.
    if isinstance(model, qtt.Density) and name == "candidates":
        # These networks approximate the stored mixtures, and are built anew.
        return TERM_ERROR
    return 1e-6


def test_the_saved_files_hold_every_kind():
    found = {
        record["kind"]
        for path in SAVED.glob("v2-*.qtt")
        for record in alterations.read(path)[0]["records"]
    }
    assert KINDS.keys() - FIRST_VARIANCES.keys() == found


@FILES
def test_a_saved_file_gives_what_it_gave(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    points, features = read_points(expected.pop("points")), FEATURES.get(path.stem, ())
    loaded = qtt.load(path, features)
    loaded.save(tmp_path / "again")
    for model in (loaded, qtt.load(tmp_path / "again", features)):
        found = answers(model, points)
        for name, values in expected.items():
            least = 1e-20 if name.startswith(("risk", "penalties")) else 1e-9
            assert_allclose(found[name], values, tolerance(path, name, model), least, err_msg=name)


@pytest.mark.parametrize("path", sorted(SAVED.glob("v2-*.qtt")), ids=lambda path: path.stem)
def test_a_saved_fit_has_draws_within_reach_of_its_bands(path):
    fit = qtt.load(path, FEATURES.get(path.stem, ()))
    points = json.loads(path.with_suffix(".json").read_text())["points"]
    if isinstance(fit, qtt.Fit):
        low, high = fit.interval(points, 0.9999)
        middle = np.median([f(points) for f in fit.draws(5, rng=0)], axis=0)
        assert (low <= middle).all() and (middle <= high).all()


@FILES
def test_an_altered_file_is_refused_or_works(path, tmp_path):
    """Some changes, such as another coefficient, make a sound file of another model."""
    points = read_points(json.loads(path.with_suffix(".json").read_text())["points"])
    features, refused = FEATURES.get(path.stem, ()), 0
    shapes = {name: np.shape(v) for name, v in answers(qtt.load(path, features), points).items()}
    shapes = {name: shape for name, shape in shapes.items() if name in ("values", "intervals")}
    for seed in range(25 if path.stem.startswith("v1") else 12):
        header, numbers = alterations.read(path)
        change = alterations.alter(header, numbers, np.random.default_rng(seed))
        alterations.write(tmp_path / "altered", header, numbers)
        try:
            found = answers(qtt.load(tmp_path / "altered", features), points)
        except ValueError as error:
            assert re.search("is damaged|outside the domain|holds dates|none of", str(error)), (
                change
            )
            refused += 1
            continue
        for name, shape in shapes.items():
            assert np.shape(found[name]) == shape and not np.isnan(found[name]).any(), change
    assert refused >= (seed + 1) / 4
