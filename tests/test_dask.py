"""Dask arrays on a real cluster of two local processes."""

import os
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import qtt
from qtt.data import source
from qtt.search.large import regression

ROWS = 30_000
POINTS = np.linspace(0.01, 0.99, 200)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    unserved = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, scheduler_kwargs=unserved, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, client):
    monkeypatch.setattr(regression, "MANY_ROWS", 5000)
    monkeypatch.setattr(regression, "SEARCHED_ROWS", 1000)
    monkeypatch.setattr(source, "BLOCK_ROWS", 4096)
    monkeypatch.setattr("qtt.search.large.density.MANY_ROWS", 5000)


def samples(*width):
    rng = np.random.default_rng(0)
    x = rng.random((ROWS, *width))
    return x, np.exp(x.reshape(ROWS, -1).mean(axis=1)) + 0.05 * rng.normal(size=ROWS)


@pytest.mark.parametrize("width", [(), (2,), (4,)])
def test_a_fit_equals_the_one_in_memory(width):
    x, y = samples(*width)
    weights = 1 + (y > 1.5)
    lazy = qtt.fit_select(da.from_array(x, 7001), da.from_array(y, 2500), weights=weights)
    np.testing.assert_allclose(lazy(x[:200]), qtt.fit_select(x, y, weights=weights)(x[:200]), 1e-6)


def test_a_density_equals_the_one_in_memory():
    x = samples()[0] ** 0.5
    lazy = qtt.fit_density({"x": da.from_array(x, 7001)})
    np.testing.assert_allclose(lazy({"x": POINTS}), qtt.fit_density(x)(POINTS), 1e-6)


def test_the_first_bad_row_is_named():
    y = samples()[1]
    y[[12_345, 29_000]] = np.inf
    with pytest.raises(ValueError, match=r"y is infinite in row 12345 \(the first of 2 "):
        qtt.fit_select(da.from_array(y, 1000))


def test_a_worker_may_be_lost_midway(tmp_path):
    x, y = samples()

    def read(block, block_id):
        # The worker that reads this block for the second time, so in the second pass, ends.
        if block_id == (3,):
            with open(tmp_path / "readers", "a") as log:
                print(os.getpid(), file=log)
            if len(Path(log.name).read_text().split()) == 2:
                os._exit(1)
        return block

    fit = qtt.fit_select(x, da.from_array(y, 5000).map_blocks(read, meta=y[:0]))
    readers = (tmp_path / "readers").read_text().split()
    assert len(readers) > 2 and readers[1] not in readers[2:]
    np.testing.assert_allclose(fit(POINTS), qtt.fit_select(x, y)(POINTS), 1e-6)
