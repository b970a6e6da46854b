import pickle
import subprocess
import sys
from inspect import signature

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import qtt
from qtt.estimators import QTTClassifier, QTTDensity, QTTRegressor


@parametrize_with_checks([QTTRegressor(), QTTClassifier(), QTTDensity()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [QTTRegressor, QTTClassifier, QTTDensity])
def test_grid_search_over_a_pipeline_pickles(kind):
    x = np.random.default_rng(0).normal(size=(200, 1))
    y = np.abs(x[:, 0]) > 1 if kind is QTTClassifier else x[:, 0] ** 2
    name = f"{kind.__name__.lower()}__degrees"
    grid = {name: [0, 4], name.replace("degrees", "levels"): [0]}
    search = GridSearchCV(make_pipeline(StandardScaler(), kind()), grid, cv=2).fit(x, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_[name] == 4 or kind is QTTDensity
    assert pickle.loads(pickle.dumps(search)).score(x, y) == search.score(x, y)


def test_tables_keep_their_categories_and_inputs_are_clipped():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.random(100), "kind": rng.choice(["a", "b"], 100)})
    y = np.c_[table["size"] + (table.kind == "b"), 2 * table["size"]]
    model = QTTRegressor(domain={"size": (0, 1)}, outside="clip").fit(table, y)
    new = pd.DataFrame({"size": [0.5, 7], "kind": ["b", "a"]})
    assert model.predict(new) == pytest.approx(np.array([[1.5, 1], [1, 2]]), abs=1e-3)
    assert isinstance(model.fit_, qtt.Fit) and list(model.feature_names_in_) == ["size", "kind"]


def test_a_class_of_no_weight_is_still_a_class_and_one_weight_serves_all_rows():
    x = np.linspace(0, 1, 60)[:, None]
    y = np.array([*"abc"]).repeat(20)
    model = QTTClassifier().fit(x, y, sample_weight=y != "b")
    assert model.classes_.tolist() == [*"abc"] and model.predict([[0], [1]]).tolist() == [*"ac"]
    assert (model.predict_log_proba(x)[:, 1] < -100).all()
    assert QTTClassifier().fit(x, y, sample_weight=2).score(x, y) > 0.9


def test_a_missing_input_is_a_value_of_its_own():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((150, 2)) < [0.2, 0], np.nan, rng.random((150, 2)))
    y = np.nan_to_num(x[:, 0], nan=3) + x[:, 1] + 0.01 * rng.normal(size=150)
    new = [[np.nan, 0.5], [0.2, 0.5], [0.2, np.nan]]
    model = pickle.loads(pickle.dumps(QTTRegressor().fit(x, y)))
    assert model.predict(new) == pytest.approx([3.5, 0.7, 0.2 + np.median(x[:, 1])], abs=0.02)
    assert QTTClassifier().fit(x, y > 2.5).predict(new).tolist() == [True, False, False]


def test_new_rows_past_the_domain_or_of_a_new_category_get_a_prediction_and_more_doubt():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.random(150), "kind": rng.choice(["a", "b"], 150)})
    y = 2 * table["size"] + (table.kind == "b") + 0.05 * rng.normal(size=150)
    new = pd.DataFrame({"size": [0.5, 1.3, 0.5, 0.5], "kind": ["a", "a", "c", None]})
    mean, std = QTTRegressor().fit(table, y).predict(new, return_std=True)
    assert mean == pytest.approx([1, 2.6, 1.5, 1.5], abs=0.1)
    assert std[0] == pytest.approx(0.05, 0.2) and (std[1:] > 1.5 * std[0]).all()
    chances = QTTClassifier().fit(table, y > 1.5).predict_proba(new)
    assert chances.sum(axis=1) == pytest.approx(1) and chances[1, 1] > 0.9


def test_the_regressor_takes_the_keywords_of_the_fit():
    own = set(QTTRegressor().get_params()) - {"random_state"}
    assert set(signature(qtt.fit_select).parameters) - own == {
        *("x", "y", "endpoint", "sigma", "weights", "counts", "rng", "progress")
    }


def test_qtt_alone_does_not_import_scikit_learn():
    code = "import sys, qtt; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
