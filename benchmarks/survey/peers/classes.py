"""Peers for classes: logistic regression on three sets of features, and CatBoost."""

from functools import partial

import numpy as np

from benchmarks.survey.peers.preparation import features, on_logarithms
from benchmarks.survey.peers.tables import boosting_options
from benchmarks.survey.problems import Split


def logistic(kind: str, split: Split) -> np.ndarray:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.preprocessing import FunctionTransformer, SplineTransformer

    x, points = features(split)
    expand = {
        "linear": FunctionTransformer(),
        "splines": SplineTransformer(25 if x.shape[1] == 1 else 6),
        "kernel": Nystroem(gamma=1 / x.shape[1], n_components=min(len(x), 100), random_state=0),
    }[kind].fit(x)
    model = LogisticRegressionCV(Cs=np.geomspace(0.01, 1e3, 11), scoring="neg_log_loss")
    return model.fit(expand.transform(x), split.y).predict_proba(expand.transform(points))


def boosting(split: Split) -> np.ndarray:
    from catboost import CatBoostClassifier

    x, points = features(split)
    options = boosting_options(len(x)) | {"learning_rate": 0.02, "depth": 4}
    return CatBoostClassifier(**options).fit(x, split.y).predict_proba(points)


PEERS = {
    f"logistic, {kind}": on_logarithms(partial(logistic, kind))
    for kind in ("linear", "splines", "kernel")
} | {"CatBoost": boosting}
