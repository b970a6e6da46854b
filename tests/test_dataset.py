"""Any container, at any block size, gives the same samples or the same refusal."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import qtt
from qtt.data import source
from qtt.data.dataset import Dataset
from qtt.data.reading import read_source
from qtt.data.samples import BY_ROW

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def masked(column):
    return np.ma.array(column.fillna(-999).to_numpy(), mask=column.isna())


def each_column(convert):
    def converted(table):
        return {n: convert(c) if c.dtype == float else c for n, c in table.items()}

    return converted


TABLES = {
    "lists": lambda t: {n: [None if pd.isna(v) else v for v in c] for n, c in t.items()},
    "nullable": pd.DataFrame.convert_dtypes,
    "categorical": lambda t: t.astype({"kind": "category"}),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "arrow dictionary": lambda t: pa.table(t.astype({"kind": "category"})),
    "arrow batch": pa.RecordBatch.from_pandas,
    "masked": each_column(masked),
    "masked dask": each_column(lambda c: da.from_array(masked(c), 7)),
    "xarray": each_column(lambda c: xr.DataArray(c.to_numpy()).chunk(11)),
    "dask frame": lambda t: dd.from_pandas(t, npartitions=2),
}


def random_table(rng, n=24):
    table = pd.DataFrame(
        {
            "size": rng.integers(9, size=n) / 8,
            "when": pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(range(n), "h"),
            "kind": rng.choice(["a", "b", "rare"], n, p=[0.5, 0.45, 0.05]),
            "y": rng.normal(size=n),
            "weight": rng.integers(3, size=n).astype(float),
        }
    )
    faults = [(name, np.nan) for name in table] + [("y", np.inf), ("size", 2), ("weight", -1)]
    for fault in rng.integers(len(faults), size=rng.integers(4)):
        table.loc[rng.integers(n), faults[fault][0]] = faults[fault][1]
    return table


def outcome(table, missing):
    x = {name: table[name] for name in ("size", "when", "kind")}
    options = {"weights": table["weight"], "domain": {"size": (0, 1)}, "missing": missing}
    try:
        return Dataset.read(read_source(x, table["y"], **options)).samples
    except ValueError as error:
        return str(error).replace("masked", "NaN")


@pytest.mark.parametrize("form", TABLES)
def test_any_table_in_any_blocks_is_read_alike(form, monkeypatch):
    rng, outcomes = np.random.default_rng(len(form)), set()
    for missing in ["raise", "drop", "learn", "raise"] * (1 if "dask" in form else 3):
        monkeypatch.undo()
        expected = outcome(table := random_table(rng), missing)
        monkeypatch.setattr(source, "BLOCK_ROWS", int(rng.integers(3, 30)))
        found = outcome(TABLES[form](table), missing)
        outcomes.add(type(expected))
        if isinstance(expected, str):
            assert found == expected
            continue
        assert found.variables == expected.variables
        for name in BY_ROW:
            assert_array_equal(getattr(found, name), getattr(expected, name))
    assert outcomes != {str}


def test_the_draw_and_the_sums_do_not_depend_on_the_blocks(monkeypatch):
    rng, found = np.random.default_rng(0), []
    x, y = rng.random((3000, 2)), rng.normal(size=3000)
    for rows in (4096, 97):
        monkeypatch.setattr(source, "BLOCK_ROWS", rows)
        dataset = Dataset.read(read_source(x, y), 0, 500)
        total = dataset.total(lambda block: block.observed.sum(), np.add)
        assert total == pytest.approx(y.sum()) and not dataset.is_whole
        found.append(dataset.samples.x)
    assert_array_equal(*found)


def test_every_row_is_offered_in_the_users_order(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_ROWS", 2)
    x = {"u": [0.9, 0.1, np.nan, 0.5, 7, 0.3, 0.2], "kind": [*"abaaaca"]}
    y, weights = [1, 2, 3, 4, 5, 6, np.nan], [1, 2, 1, 0, 0, 0, 1]
    dataset = Dataset.read(read_source(x, y, weights=weights, missing="drop"))
    rows = dataset.by_row(lambda points, y, weights, _: np.c_[points, y, weights])
    none = [np.nan] * 4
    expected = [[0.9, 0, 1, 1], [0.1, 1, 2, 2], none, [0.5, 0, 4, 0], none, none]
    assert_array_equal(rows, [*expected, [0.2, 0, np.nan, 0]])


def test_error_bars_are_weights_and_an_adjustment_reaches_every_block(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_ROWS", 64)
    x, sigma = np.arange(1000.0), np.linspace(1, 2, 1000)
    dataset = Dataset.read(read_source(x, x, sigma=sigma), 0, 100)
    assert_allclose(dataset.held.weights, sigma[dataset.positions] ** -2)
    assert dataset.output_ends.tolist() == [[0], [999]]
    dataset = dataset.adjusted(lambda points, y, weights: (-y, weights * (points[:, 0] < 300)))
    sums = dataset.total(lambda block: block.weights @ np.c_[block.observed, block.counts], np.add)
    assert sums[0] / sums[1] == pytest.approx(-np.average(x[:300], weights=sigma[:300] ** -2))
    assert_allclose(dataset.samples.observed[:, 0], -dataset.positions, atol=1e-9)
    assert Dataset.read(read_source(x, sigma=0.5)).held.weights.tolist() == [4] * 1000
    with pytest.raises(ValueError, match="sigma is 0.0 in row 0: an error bar must be positive"):
        Dataset.read(read_source(x, sigma=x))


def test_complex_outputs_are_read_as_their_parts():
    y = np.array([[1 + 2j, 3], [4j, 5]])
    for given in (y, y.tolist(), {"y0": y[:, 0], "y1": [3, 5]}):
        dataset = Dataset.read(read_source([0, 1], given, may_be_complex=True))
        assert dataset.held.y.tolist() == [[1, 2, 3, 0], [0, 4, 5, 0]]
        assert dataset.layout.outputs == ("Re y0", "Im y0", "Re y1", "Im y1")


def test_a_varied_draw_keeps_a_rare_category_and_a_rare_flag(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_ROWS", 4096)
    u = np.random.default_rng(0).random(30_000)
    x = {"u": u, "flag": np.arange(len(u)) % 5000 == 7, "kind": np.where(u < 3e-4, "rare", "a")}
    dataset = Dataset.read(read_source(x, u), 0, 2000)
    assert dataset.varied(500).x[:, 1:].sum(axis=0).tolist() == [6, (u < 3e-4).sum()]
    some = Dataset.read(read_source(x, u)).samples.varied(500, reweighted=True)
    assert np.average(some.x[:, 1], weights=some.weights) == pytest.approx(1 / 5000, 0.01)


def test_categories_that_look_like_dates_stay_categories_in_blocks(monkeypatch):
    monkeypatch.setattr("qtt.search.large.regression.MANY_ROWS", 100)
    months = ["2020-01", "2020-02", "2020-03"]
    codes = np.arange(300) % 3
    fit = qtt.fit_select(pd.Categorical.from_codes(codes, months), codes**2)
    assert_allclose(fit(months), [0, 1, 4], atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, da.from_array])
def test_a_lone_xarray_lies_on_its_coordinates(form):
    values = xr.DataArray(form(np.arange(2**17 + 1.0)), {"t": np.linspace(100, 200, 2**17 + 1)})
    (variable,) = Dataset.read(read_source(values), 2**17, 999).samples.variables
    assert (variable.name, variable.domain) == ("t", (100, 200))


def test_a_masked_dask_array_is_refused():
    values = da.ma.masked_equal(da.from_array(np.r_[0.0, 1, -999, 3]), -999)
    for call in (qtt.fit_select, qtt.compress, lambda y: qtt.fit_classifier(range(4), y)):
        with pytest.raises(ValueError, match="row 2"):
            call(values)


def test_a_null_in_an_arrow_dictionary_is_refused():
    column = pa.chunked_array([pa.array(["a", "b", None, "a"]).dictionary_encode()])
    with pytest.raises(ValueError, match="kind is missing in row 2"):
        qtt.fit_select(pa.table({"kind": column}), range(4))
    with pytest.raises(ValueError, match="missing .* row 2"):
        qtt.fit_classifier(range(4), column)


@pytest.mark.parametrize(
    "form", [pd.Categorical, pd.CategoricalIndex, lambda v: pa.array(v).dictionary_encode()]
)
def test_whole_numbers_of_a_categorical_type_are_categories(form):
    codes = np.arange(30) % 3
    fit = qtt.fit_select(form(10**15 + codes), codes**2 + np.linspace(-1e-3, 1e-3, 30))
    assert len(fit.function.variables[0].categories) == 3
    assert_allclose(fit(10**15 + np.arange(3)), [0, 1, 4], atol=1e-3)


def test_a_dask_table_and_a_dask_series():
    x = np.linspace(2, 3, 40)
    table = dd.from_pandas(pd.DataFrame({"u": x, "y": x**2}, index=x), npartitions=3)
    for fit in (qtt.fit_select(table[["u"]], table["y"]), qtt.fit_select(table["y"])):
        assert fit(2.5) == pytest.approx(6.25) and fit.outputs == ("y",)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "+09:00"])
def test_results_are_in_the_zone_of_the_samples(zone):
    times = pd.date_range("2021-05-01", periods=25, freq="h", tz=zone)
    function = qtt.fit_select(times, np.arange(25) - 12).function
    (noon,) = function.roots()
    assert pd.Timestamp(noon).round("s").isoformat() == "2021-05-01T12:00:00+09:00"
    assert function(noon) == pytest.approx(0, abs=1e-6)
    for naive in ("2021-05-01T12:00", np.datetime64("2021-05-01"), times.tz_localize(None)):
        with pytest.raises(ValueError, match="no zone"):
            function(naive)
    with pytest.raises(ValueError, match="no zone"):
        qtt.fit_select(times, np.arange(25), domain=("2021-04-01", "2021-06-01"))
