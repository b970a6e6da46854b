"""Files that a release wrote open in every later one. They are never written again."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt

SAVED = Path(__file__).parent / "saved"


def answers(model, points):
    """What a model gives at some points. Each saved file has these beside it, in JSON."""
    if isinstance(model, qtt.Function):
        return {"values": model(points)}
    found = {
        "candidates": [candidate.function(points) for candidate in model.candidates],
        "risks": [candidate.empirical_risk for candidate in model.candidates],
        "values": model.probabilities(points) if hasattr(model, "classes") else model(points),
    }
    if isinstance(model, qtt.Fit):
        found["intervals"] = model.interval(points, kind="prediction")
    return found


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.qtt")), ids=lambda path: path.stem)
def test_a_saved_file_gives_what_it_gave(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    found = answers(qtt.load(path), np.array(expected.pop("points")))
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-6, atol=1e-9, err_msg=name)
