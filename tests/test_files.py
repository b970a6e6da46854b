"""Saving and loading."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qtt
from qtt import bases
from qtt.files import to_bytes
from qtt.files.schema import Kind
from qtt.files.schemas import KINDS
from qtt.inference import estimates
from qtt.selection import criterion
from tests import alterations
from tests.answers import answers


def curve(**options):
    x = np.random.default_rng(0).random(60)
    return qtt.fit_select(x, np.sqrt(x) + 0.01 * np.sin(1e4 * x), **options), x


def table(**options):
    x = np.random.default_rng(0).random((80, 3))
    return qtt.fit_select(x, np.exp(x.prod(axis=1)) + 0.01 * np.sin(1e4 * x[:, 0]), **options), x


def dated():
    days = pd.date_range("2020-01-01", periods=40)
    return qtt.fit_select(pd.Series(np.sin(np.arange(40) ** 1.1), days, name="flow")), days


def categorical():
    frame = pd.DataFrame({"kind": ["a", "b", "c"] * 10, "size": np.arange(30)})
    return qtt.fit_select(frame, np.sqrt(frame["size"]) * (frame.kind == "b")), frame


def outputs():
    x = np.linspace(0, 1, 50)
    return qtt.fit_select(x, np.c_[np.exp(x), np.cos(x)] + 0.01 * np.sin(1e4 * x)[:, None]), x


def image():
    values = np.random.default_rng(0).normal(size=(20, 13)).cumsum(axis=0).cumsum(axis=1)
    return qtt.fit_select(values, domain=[(0, 1), (0, 2)]), np.array([[0.3, 1.7], [1, 0]])


FITS = {
    "curve": curve,
    "weighted": lambda: curve(selection=qtt.Selection(model_weights=np.sqrt), outside="clip"),
    "table": table,
    "bases": lambda: table(bases=[bases.Hermite(), bases.Splines(2), bases.Trigonometric(3)]),
    "dated": dated,
    "categorical": categorical,
    "outputs": outputs,
    "image": image,
}


@pytest.mark.parametrize("kind", FITS)
def test_a_loaded_fit_does_all_that_the_original_did(kind, tmp_path):
    fit, x = FITS[kind]()
    fit.save(tmp_path / "fit")
    other = qtt.Selection("representation", calibration="jump")
    for loaded in (qtt.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert str(loaded) == str(fit)
        assert [*map(repr, loaded.candidates)] == [*map(repr, fit.candidates)]
        assert_array_equal(loaded(x), fit(x))
        assert_allclose(loaded.interval(x, kind="prediction"), fit.interval(x, kind="prediction"))
        assert_allclose(loaded.reselect(other).interval(x), fit.reselect(other).interval(x))
        assert loaded.function.outside == fit.function.outside
    assert loaded.plot().get_xlabel() == fit.plot().get_xlabel()


@pytest.fixture(scope="module")
def fit():
    return curve()[0]


@pytest.fixture
def saved(fit, tmp_path):
    fit.function.save(tmp_path / "f.qtt")
    return tmp_path / "f.qtt"


def rewrite(path, change):
    header, numbers = alterations.read(path)
    change(header)
    alterations.write(path, header, numbers)


def test_a_function_round_trips(fit, saved):
    x = np.linspace(0, 1, 99)
    assert_array_equal(qtt.load(saved)(x), fit(x))


def test_samples_can_be_left_out(fit, tmp_path):
    fit.save(tmp_path / "fit", samples=False)
    loaded = qtt.load(tmp_path / "fit")
    assert loaded.samples is None
    assert fit.samples.y.tobytes()[:64] not in (tmp_path / "fit").read_bytes()
    assert_allclose(loaded.interval(0.5), fit.interval(0.5))
    assert len(loaded.plot().lines) == 1


@pytest.mark.parametrize("kind", ["fit", "outputs", "classifier", "density"])
def test_no_row_of_a_table_stays_in_a_file_without_samples(kind, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((100, 2))
    y = np.sin(4 * x.prod(axis=1)) + 0.05 * rng.normal(size=100)
    {
        "fit": lambda: qtt.fit_select(x, y),
        "outputs": lambda: qtt.fit_select(x, np.c_[y, y**2]),
        "classifier": lambda: qtt.fit_classifier(x, y > 0.5),
        "density": lambda: qtt.fit_density(x),
    }[kind]().save(tmp_path / "fit", samples=False)
    stored = np.frombuffer(alterations.read(tmp_path / "fit")[1])
    assert not np.isin(x, stored).all(axis=1).any()


def test_a_tables_intervals_survive_the_loss_of_its_rows(tmp_path):
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 200, 3))
    fit = qtt.fit_select(x, np.hypot(*x[:, 1:].T) * np.sin(4 * x[:, 0]) + rng.normal(0, 0.05, 200))
    fit.save(tmp_path / "fit", samples=False)
    loaded = qtt.load(tmp_path / "fit")
    ratios = np.subtract(*loaded.interval(new)) / np.subtract(*fit.interval(new))
    assert 0.9 < np.median(ratios) < 1.1 and 0.6 < ratios.min() < ratios.max() < 1.6
    assert_array_equal(loaded(new), fit(new))
    loaded.save(tmp_path / "again", samples=False)
    assert_array_equal(qtt.load(tmp_path / "again").interval(new), loaded.interval(new))


def test_a_feature_map_is_passed_back(tmp_path):
    def features(t):
        return np.c_[np.ones(len(t)), np.exp(t), t]

    fit, x = table(bases=bases.Custom(features))
    fit.save(tmp_path / "fit")
    with pytest.raises(ValueError, match=r"qtt.load\(path, features="):
        qtt.load(tmp_path / "fit")
    assert_array_equal(qtt.load(tmp_path / "fit", features=features)(x), fit(x))


def test_a_failed_save_leaves_the_old_file_whole(fit, saved, monkeypatch):
    def fill_the_disk(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX")
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o440])
def test_saving_again_keeps_a_files_mode(fit, saved, mode):
    saved.chmod(mode)
    fit.save(saved)
    assert saved.stat().st_mode & 0o777 == mode


def test_a_loaded_fit_keeps_its_results_when_the_score_changes(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit")
    x = np.array([0.1, 0.5])
    expected = answers(fit, x)
    monkeypatch.setattr(criterion, "score", lambda risk, *others: 1 / np.maximum(risk, 1e-9))
    monkeypatch.setattr(estimates, "MOST_RIVALS", 1)
    for name, values in answers(qtt.load(tmp_path / "fit"), x).items():
        assert_allclose(values, expected[name], rtol=1e-12, err_msg=name)


def test_a_field_that_the_format_lacks_is_not_lost_in_silence(fit, monkeypatch):
    monkeypatch.setitem(KINDS, "legendre", Kind("spaces.bases.Legendre"))
    with pytest.raises(TypeError, match="no field for .*Legendre.degree"):
        to_bytes(fit.function)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header: header.update(version=99))
    with pytest.raises(ValueError, match="version 99.*Upgrade"):
        qtt.load(saved)


def test_a_small_file_cannot_ask_for_a_huge_matrix(tmp_path):
    header, numbers = alterations.read(Path(__file__).parent / "saved" / "v1-table.qtt")
    posterior, rows = fields_of(header, "posterior"), 50_000
    posterior["points"].update(start=len(numbers), shape=[rows, 2])
    posterior["noises"].update(start=len(numbers), shape=[rows])
    alterations.write(tmp_path / "fit", header, numbers + np.ones(2 * rows).tobytes())
    with pytest.raises(ValueError, match="too many points"):
        qtt.load(tmp_path / "fit")


def test_a_cut_file_is_refused(saved):
    data = saved.read_bytes()
    for length in range(0, len(data), len(data) // 20):
        saved.write_bytes(data[:length])
        with pytest.raises(ValueError, match="damaged"):
            qtt.load(saved)


def test_a_flipped_bit_is_refused_or_harmless(fit, saved):
    data, rng = saved.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(data), size=100):
        saved.write_bytes(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
        try:
            assert qtt.load(saved)(0.3) == fit(0.3)
        except ValueError as error:
            assert "damaged" in str(error)


def fields_of(header, kind):
    return next(record["fields"] for record in header["records"] if record["kind"] == kind)


@pytest.mark.parametrize(
    "change",
    [
        lambda header: fields_of(header, "network")["ranks"].reverse(),
        lambda header: fields_of(header, "network")["entries"].update(shape=[10**18]),
        lambda header: fields_of(header, "network")["entries"].update(dtype="|O"),
        lambda header: fields_of(header, "network")["entries"].update(dtype="<i8"),
        lambda header: fields_of(header, "tensorization").update(level=1),
        lambda header: fields_of(header, "legendre").update(degree=10**9),
        lambda header: header["records"][0].update(kind="os.system"),
        lambda header: header["records"].pop(),
    ],
)
def test_parts_that_do_not_fit_are_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(ValueError, match="damaged"):
        qtt.load(saved)


def test_a_file_is_a_few_times_its_selected_function():
    x = np.random.default_rng(0).random(300)
    fit = qtt.fit_select(x, np.sqrt(x) + (x > 0.6) + 0.01 * np.sin(1e5 * x))
    assert len(to_bytes(fit)[0]) < 8 * len(to_bytes(fit.function)[0])
