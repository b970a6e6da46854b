import pickle
import subprocess
import sys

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
    model = QTTRegressor(domain={"size": (0, 1)}).fit(table, y)
    new = pd.DataFrame({"size": [0.5, 7], "kind": ["b", "a"]})
    assert model.predict(new) == pytest.approx(np.array([[1.5, 1], [1, 2]]), abs=1e-3)
    assert isinstance(model.fit_, qtt.Fit) and list(model.feature_names_in_) == ["size", "kind"]


def test_qtt_alone_does_not_import_scikit_learn():
    code = "import sys, qtt; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
