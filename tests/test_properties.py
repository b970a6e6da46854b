"""What must not change a fit: units, origins, the order of rows, and how repeats are written."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from tests import alterations

pytestmark = pytest.mark.filterwarnings("error")

REGRESSIONS = {
    "select": qtt.fit_select,
    "fixed": lambda x, y, **options: qtt.fit_fixed(x, y, level=1, degree=1, ranks=2, **options),
}
ENTRIES = REGRESSIONS | {
    "density": lambda x, y, **options: qtt.fit_density(x, **options),
    "classifier": lambda x, y, **options: qtt.fit_classifier(x, y > 0, **options).probabilities,
}
VARIABLES = pytest.mark.parametrize("variables", [1, 3])


@cache
def problem(variables):
    rng = np.random.default_rng(variables)
    x, query = (rng.beta(2, 2, (n, variables)) for n in (90, 40))
    return x, np.sin(5 * x[:, 0]) * x[:, -1] + rng.normal(0, 0.05, len(x)), query


@cache
def plain(entry, variables):
    x, y, query = problem(variables)
    return ENTRIES[entry](x, y, domain=(0, 1))(query)


@VARIABLES
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (-1e200, 0), (3, 1e9)])
@pytest.mark.parametrize("entry", REGRESSIONS)
def test_a_fit_follows_the_units_of_y(entry, variables, scale, shift):
    x, y, query = problem(variables)
    fit = ENTRIES[entry](x, scale * y + shift, domain=(0, 1))
    values = (fit(query) - shift) / scale
    if shift and (entry, variables) == ("fixed", 3):  # A constant takes one of the given ranks.
        assert np.std(values - plain(entry, variables)) < 0.1
    else:
        assert_allclose(values, plain(entry, variables), atol=1e-4)
    if entry == "select":
        assert fit.noise / abs(scale) == pytest.approx(0.05, rel=0.4)
        assert np.isfinite(fit.interval(query)).all()
        assert "inf" not in str(fit)


@VARIABLES
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (7e30, -3e30), (1, 1e9)])
@pytest.mark.parametrize("entry", ENTRIES)
def test_a_fit_follows_the_units_of_x(entry, variables, scale, shift):
    x, y, query = problem(variables)
    fit = ENTRIES[entry](scale * x + shift, y, domain=(shift, shift + scale))
    values = fit(scale * query + shift) * (scale**variables if entry == "density" else 1)
    assert_allclose(values, plain(entry, variables), atol=1e-4)


@VARIABLES
@pytest.mark.parametrize("entry", ENTRIES)
def test_the_order_of_rows_changes_nothing(entry, variables):
    x, y, query = problem(variables)
    order = np.argsort(-x[:, 0])
    fit = ENTRIES[entry](x[order], y[order], domain=(0, 1))
    assert_allclose(fit(query), plain(entry, variables), atol=1e-6)


@VARIABLES
@pytest.mark.parametrize("entry", REGRESSIONS)
def test_counts_equal_repeats(entry, variables):
    x, y, query = problem(variables)
    counts = np.random.default_rng(0).integers(4, size=len(x))
    repeated = ENTRIES[entry](x.repeat(counts, axis=0), y.repeat(counts), domain=(0, 1))
    counted = ENTRIES[entry](x, y, counts=counts, domain=(0, 1))
    assert_allclose(counted(query), repeated(query), atol=1e-6)


@VARIABLES
@pytest.mark.parametrize("entry", REGRESSIONS)
def test_the_scale_of_weights_changes_nothing(entry, variables):
    x, y, query = problem(variables)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(x))
    small, large = (
        ENTRIES[entry](x, y, weights=scale * weights, domain=(0, 1)) for scale in (1e-300, 1e300)
    )
    assert_allclose(small(query), large(query), atol=1e-6)


@pytest.mark.parametrize("entry", REGRESSIONS)
def test_a_row_of_no_weight_is_no_row(entry):
    x, y, query = problem(1)
    weights = np.r_[np.ones(len(x)), 0]
    fit = ENTRIES[entry](np.r_[x, [[50]]], np.r_[y, 1e30], weights=weights, domain=(0, 1))
    assert_allclose(fit(query), plain(entry, 1), atol=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (-1e200, 0), (1e-3, 1)])
def test_interpolation_and_calculus_follow_the_units(scale, shift):
    f = qtt.interpolate(lambda x: scale * np.sin(x - 1e3) + shift, (1e3, 1e3 + 4))
    assert (f.integrate() - 4 * shift) / scale == pytest.approx(1 - np.cos(4))
    assert f.derivative()(1e3 + 1) / scale == pytest.approx(np.cos(1), rel=1e-4)
    assert (f - shift).round(1e-9).norm() / abs(scale) == pytest.approx(np.sqrt(2 - np.sin(8) / 4))
    assert (f * np.sign(scale)).maximum()[0] - 1e3 == pytest.approx(np.pi / 2, abs=1e-3)
    assert (f - shift).roots()[-1] - 1e3 == pytest.approx(np.pi)
    assert f.sobol().first == pytest.approx([1])


def test_extrema_of_a_surface_follow_the_origin_of_x():
    x, y, _ = problem(3)
    near, far = (qtt.fit_select(x + at, y, domain=(at, at + 1)).function for at in (0, 1e9))
    assert far.maximum()[1] == pytest.approx(near.maximum()[1], abs=1e-3)


@cache
def models():
    x, y, _ = problem(3)
    x, y = x[:40, :2], y[:40]
    return {
        "curve": qtt.fit_select(x[:, 0], y),
        "outputs": qtt.fit_select(x, np.c_[y, x.sum(axis=1)]),
        "density": qtt.fit_density(x),
        "classifier": qtt.fit_classifier(x, y > 0),
    }


def altered(model, path, change):
    """Load a file whose records were changed."""
    models()[model].save(path)
    header, numbers = alterations.read(path)
    change(header["records"])
    alterations.write(path, header, numbers)
    return qtt.load(path)


def fields_of(records, kind):
    return next(record["fields"] for record in records if record["kind"] == kind)


@pytest.mark.parametrize(
    ("model", "kind", "field", "change"),
    [
        ("curve", "samples", "x", lambda x: x | {"shape": [20, 2]}),
        ("curve", "table", "scale", lambda scale: scale | {"shape": [2]}),
        ("curve", "table", "n", lambda n: {"float": "nan"}),
        ("curve", "estimate", "variance", lambda variance: {"record": 0}),
        ("curve", "variable", "domain", lambda domain: domain[:1]),
        ("curve", "variable", "domain", lambda domain: domain[::-1]),
        ("curve", "space", "outputs", float),
        ("outputs", "kernel", "interacting", lambda columns: [7]),
        ("outputs", "sum variance", "turning", lambda turning: turning | {"shape": [1]}),
        ("outputs", "fit", "outputs", lambda names: names[:1]),
        ("density", "pieces", "left", lambda left: left | {"shape": [1, 1]}),
        ("density", "mixture", "factors", lambda factors: factors[:1]),
        ("density", "pieces", "edges", lambda edges: edges | {"shape": [2]}),
        ("curve", "noise", "freedom", lambda freedom: 0),
        ("classifier", "classifier", "labels", lambda labels: labels[:1]),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(model, kind, field, change, tmp_path):
    def alter(records):
        fields = fields_of(records, kind)
        fields[field] = change(fields[field])

    with pytest.raises(ValueError, match="damaged"):
        altered(model, tmp_path / "fit", alter)


def test_a_small_file_cannot_unfold_to_endless_work(tmp_path):
    def double(records):
        total = fields_of(records, "sum variance")
        while records[-1]["fields"] is not total:
            records.pop()
        total["loadings"]["shape"][1] = total["turning"]["shape"][0] = 1
        for _ in range(60):
            parts = [{"record": len(records) - 1}] * len(total["parts"])
            records.append({"kind": "sum variance", "fields": total | {"parts": parts}})

    with pytest.raises(ValueError, match="too many times"):
        altered("outputs", tmp_path / "fit", double)
