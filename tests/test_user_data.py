"""Data as users hold it gives the same result as clean data, at every entry point."""

import datetime as dt
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.stats import qmc

import qtt
from qtt.estimators import QTTClassifier, QTTRegressor
from qtt.spaces.domains import natural_domain

pytestmark = pytest.mark.filterwarnings("error")

# Whole numbers below 128, which every type holds exactly.
RNG = np.random.default_rng(0)
X = np.r_[0, 100, RNG.integers(101, size=58)].astype(float)
Y = np.round(60 + 40 * np.sin(X / 15) + RNG.normal(0, 4, len(X)))
QUERY = np.arange(0.0, 101, 5)

ENTRIES = {
    "select": qtt.fit_select,
    "fixed": lambda x, y, **options: qtt.fit_fixed(x, y, level=1, degree=2, **options),
    "density": lambda x, y, **options: qtt.fit_density(x, **options),
    "classifier": lambda x, y, **options: qtt.fit_classifier(x, Y > 60, **options).probabilities,
}


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": tuple,
    "int8": lambda v: v.astype(np.int8),
    "uint64": lambda v: v.astype(np.uint64),
    "float16": lambda v: v.astype(np.float16),
    "float32": lambda v: v.astype(np.float32),
    "big-endian": lambda v: v.astype(">f8"),
    "decimal": lambda v: [*map(Decimal, v)],
    "read-only": read_only,
    "strided": lambda v: np.repeat(v[::-1], 2)[::-2],
    "column": lambda v: v[:, None],
    "unmasked": np.ma.array,
    "pandas": lambda v: pd.Series(v, index=np.arange(len(v))[::-1]),
    "nullable": lambda v: pd.Series(v).astype("Int64"),
    "pandas frame": lambda v: pd.DataFrame({"v": v}),
    "polars": pl.Series,
    "polars frame": lambda v: pl.DataFrame({"v": v}),
    "records": lambda v: np.rec.fromarrays([v], names="v"),
}


@cache
def clean(entry):
    return ENTRIES[entry](X, Y)(QUERY)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("entry", ENTRIES)
def test_any_container_gives_the_same_fit_and_is_left_as_it_was(entry, form):
    clean_data = X, Y, np.ones(len(X)), QUERY
    x, y, counts, query = given = [FORMS[form](values.copy()) for values in clean_data]
    assert_array_equal(ENTRIES[entry](x, y, counts=counts)(query), clean(entry))
    for used, values in zip(given, clean_data, strict=True):
        assert_array_equal(np.asarray(used), np.asarray(FORMS[form](values)))


@pytest.mark.parametrize("form", sorted(set(FORMS) - {"column", "pandas frame", "polars frame"}))
def test_any_container_is_compressed_alike(form):
    assert_allclose(qtt.compress(FORMS[form](Y))(np.linspace(0, 1, len(Y))), Y)


@pytest.mark.parametrize("entry", ENTRIES)
def test_booleans_are_zeros_and_ones(entry):
    x, y = X > 40, Y > 60
    expected = ENTRIES[entry](1.0 * x, 1.0 * y)([0.0, 1.0])
    assert_array_equal(ENTRIES[entry](x, y)([False, True]), expected)


START = pd.Timestamp("2021-03-26", tz="UTC")  # Clocks in Paris change two days later.


def hours(values):
    return START + pd.to_timedelta(values, "h")


DATES = {
    "numpy": lambda v: hours(v).tz_localize(None).to_numpy("datetime64[m]"),
    "nanoseconds": lambda v: hours(v).tz_localize(None).to_numpy("datetime64[ns]"),
    "python": lambda v: hours(v).tz_convert("Asia/Tokyo").to_pydatetime().tolist(),
    "pandas": lambda v: pd.Series(hours(v).tz_convert("Europe/Paris")),
    "polars": lambda v: pl.Series(DATES["python"](v)).dt.convert_time_zone("Europe/Paris"),
    "text": lambda v: [moment.isoformat() for moment in DATES["python"](v)],
    "periods": lambda v: hours(v).tz_localize(None).to_period("h"),
}


@pytest.mark.parametrize("form", DATES)
@pytest.mark.parametrize("entry", ENTRIES)
def test_dates_are_instants_in_any_zone(entry, form):
    domain = (START, START + pd.Timedelta(hours=100))
    seconds = [START.timestamp() + 3600 * values for values in (X, np.array([0, 100]), QUERY)]
    expected = ENTRIES[entry](seconds[0], Y, domain=seconds[1])(seconds[2])
    fit = ENTRIES[entry](DATES[form](X), Y, domain=domain)
    assert_allclose(fit(DATES[form](QUERY)), expected)
    assert_allclose(fit(hours(QUERY)), expected)
    assert_allclose(fit(START), expected[0])
    assert_allclose(fit("2021-03-26T05:00Z"), expected[1])
    if form in ("numpy", "nanoseconds", "periods"):
        assert_allclose(fit("2021-03-26T05:00"), expected[1])
    else:
        with pytest.raises(ValueError, match="no zone"):
            fit("2021-03-26T05:00")


@pytest.mark.parametrize("unit", ["Y", "M", "D"])
def test_dates_in_calendar_units(unit):
    dates = np.datetime64("1800", unit) + np.arange(30)
    days = (dates - np.datetime64("1800-01-01")).astype(float)
    assert_allclose(qtt.fit_select(dates, days)(dates.tolist()), days, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        lambda v: v.astype("timedelta64[s]"),
        lambda v: [dt.timedelta(seconds=s) for s in v],
        lambda v: pd.to_timedelta(v, "s"),
    ],
)
def test_durations_are_seconds(form):
    assert_allclose(qtt.fit_select(form(X), Y)(form(QUERY)), clean("select"))


HOLES = {
    "nan": lambda v: np.where(np.arange(len(v)) == 3, np.nan, v),
    "none": lambda v: [*v[:3], None, *v[4:]],
    "masked": lambda v: np.ma.array(v, mask=np.arange(len(v)) == 3),
    "list of masked": lambda v: list(HOLES["masked"](v)),
    "rows of masked": lambda v: list(HOLES["masked"](v)[:, None]),
    "pandas": lambda v: pd.Series(HOLES["none"](v), dtype="Int64"),
    "pandas booleans": lambda v: pd.Series(HOLES["none"](v > 50), dtype="boolean"),
    "pandas objects": lambda v: pd.Series([*v[:3], pd.NA, *v[4:]], dtype=object),
    "polars": lambda v: pl.Series(HOLES["none"](v)),
    "numpy dates": lambda v: np.array(HOLES["none"](v.astype(int).tolist()), "datetime64[D]"),
    "python dates": lambda v: HOLES["none"](DATES["python"](v)),
    "text dates": lambda v: pd.Series(HOLES["none"](DATES["text"](v))),
    "pandas dates": lambda v: DATES["pandas"](HOLES["nan"](v)),
}


@pytest.mark.parametrize("hole", HOLES)
def test_a_missing_value_is_named_wherever_it_is(hole):
    bad = HOLES[hole](X)
    function = ENTRIES["fixed"](hours(X) if "dates" in hole else X, Y, outside="clip")
    for call in [
        *(lambda entry=entry: entry(bad, Y) for entry in ENTRIES.values()),
        *(lambda entry=entry: entry(X, Y, counts=bad) for entry in ENTRIES.values()),
        lambda: qtt.fit_select(X, bad),
        lambda: qtt.fit_select(X, Y, weights=bad),
        lambda: qtt.fit_classifier(X, bad),
        lambda: qtt.compress(bad),
        lambda: function(bad),
    ]:
        with pytest.raises(ValueError, match="row 3"):
            call()


@pytest.mark.parametrize("estimator", [QTTRegressor, QTTClassifier])
@pytest.mark.parametrize("place", range(3))
def test_estimators_read_no_masked_value(estimator, place):
    arguments = [X[:, None], Y > 60, np.ones(len(X))]
    arguments[place] = np.ma.array(arguments[place], mask=np.arange(len(X)) == 3)
    with pytest.raises(ValueError, match="masked in row 3"):
        estimator().fit(*arguments)


def test_pandas_rows_bins_and_indices():
    table = pd.DataFrame({"a": X, "b": X[::-1], "bin": pd.cut(Y, 3)})
    fit = qtt.fit_select(table, Y)
    assert fit(table.iloc[7, ::-1]) == pytest.approx(fit(table)[7])
    indexed = qtt.fit_select(pd.Series(Y, pd.MultiIndex.from_frame(table)))
    assert_array_equal(indexed(table), fit(table))


def test_a_dicts_keys_and_values_are_columns():
    readings = dict(zip(X, Y, strict=True))
    fit = qtt.fit_select(readings.keys(), readings.values())
    assert_array_equal(fit(QUERY), qtt.fit_select([*readings], [*readings.values()])(QUERY))


def test_months_as_text():
    months = pd.period_range("1999-11", periods=len(Y), freq="M")
    assert_array_equal(
        qtt.fit_select(months.astype(str), Y)(months), qtt.fit_select(months, Y)(months)
    )


def test_weights_of_any_ratio():
    weights = np.where(np.arange(len(X)) == 5, 1e-300, 1e300)
    assert_allclose(qtt.fit_select(X, Y, weights=weights)(QUERY), clean("select"), atol=3)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (2**62 + X.astype(int), Y, {}, "Subtract the first"),
        (np.datetime64("2020", "ns") + X.astype(int), Y, {}, "Subtract the first"),
        (X, Y, {"domain": (-1e300, 1e300)}, "Narrow the domain"),
        (X, Y, {"domain": (0, np.inf)}, "finite pair"),
        (X, Y, {"counts": 1e300 * Y}, "pass weights"),
        (X, Y, {"bases": qtt.bases.Splines}, r"Splines\(\)"),
        ({"a": np.c_[X, X]}, Y, {}, "column a must have shape"),
        (X, {"a": Y, "b": Y[1:]}, {}, "lengths differ: b"),
        (pd.DataFrame({"a": X, "y": Y}), None, {}, "which column"),
        (X * 1.5e306, Y, {}, "Change its unit"),
        (X * 1e-312, Y, {}, "Change its unit"),
        ([10**400] * len(X), Y, {}, "real numbers"),
        ([f"{1 + k % 12}/{1 + k % 28}/2020" for k in range(60)], Y, {}, "Convert it to dates"),
        (["?", *map(str, range(59))], Y, {}, "Convert it to numbers"),
        (iter(X), Y, {}, "make it a list"),
        (csr_array(np.c_[X, X]), Y, {}, "dense array"),
        (pl.LazyFrame({"a": X}), Y, {}, "collect"),
        (np.sin, None, {}, "qtt.interpolate"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_a_remedy(x, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qtt.fit_select(x, y, **options)


@pytest.mark.parametrize("entry", ENTRIES)
def test_results_keep_the_shape_of_the_query(entry):
    fit, last = ENTRIES[entry](X, Y), clean(entry).shape[1:]
    plane = ENTRIES[entry](np.c_[X, X[::-1]], Y)
    for shape in [(), (0,), (1,), (4, 1), (2, 0), (2, 3, 2)]:
        assert np.shape(fit(np.full(shape, 50))) == shape + last
        assert np.shape(plane(np.full((*shape, 2), 50))) == shape + last
        if entry == "select":
            assert np.shape(fit.interval(np.full(shape, 50))) == (2, *shape)
            assert np.shape(plane.interval(np.full((*shape, 2), 50))) == (2, *shape)
        if entry == "density":
            assert np.shape(fit.cdf(np.full(shape, 50))) == shape


def test_the_default_domain_widens_only_as_far_as_the_gaps_justify():
    rng = np.random.default_rng(0)
    for n in (30, 400) * 20:
        assert natural_domain(rng.random(n)) == (0, 1)
        assert natural_domain(rng.uniform(-300, 500, 5 * n)) == (-300, 500)
        low, high = natural_domain(np.r_[0, rng.uniform(0, 246, 50), 246])
        assert low == 0 and high == 250
    months = pd.date_range("2001-02", periods=50, freq="MS").to_numpy("datetime64[D]").astype(float)
    assert np.ptp(natural_domain(months)) < 1.05 * np.ptp(months)
    assert natural_domain(qmc.Halton(1, seed=0).random(261)) == (0, 1)
    for design in (np.geomspace(0.3, 7e5, 30), np.array([0.5, 1, 2, 4, 8, 12, 24, 48, 72])):
        assert natural_domain(design) == (design[0], design[-1])


@pytest.mark.parametrize("n", [200, 2**20 + 1])
def test_the_levels_of_a_design_get_no_room_beyond_them(n):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.choice([31.7, 39.6, 71.3], n), rng.random(n)])
    fit = qtt.fit_select(x, x[:, 0] + x[:, 1], degrees=1, search=qtt.Search(2))
    assert fit.function.domain == ((31.7, 71.3), (0, 1))
    assert fit.function.sobol(domain="uniform").first[1] == pytest.approx(
        1 / (1 + 39.6**2), rel=1e-3
    )
