"""Classes against gradient boosting, by cross-validation: `python -m benchmarks.classes`."""

import numpy as np
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold

import qtt
from benchmarks.report import geometric_mean, table


def checkerboard():
    """Four by four squares in two of five inputs, with one label in twenty flipped."""
    rng = np.random.default_rng(0)
    x = rng.random((1500, 5))
    return x, ((4 * x[:, :2]).astype(int).sum(axis=1) + (rng.random(1500) < 0.05)) % 2


PROBLEMS = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "moons": lambda: datasets.make_moons(600, noise=0.25, random_state=0),
    "checkerboard": checkerboard,
    "clusters": lambda: datasets.make_classification(
        1000, 10, n_informative=5, n_classes=3, random_state=0
    ),
}


def folds(x, labels):
    return StratifiedKFold(5, shuffle=True, random_state=0).split(x, labels)


def measures(chances, labels):
    """The accuracy in per cent, and the log loss."""
    right = chances[np.arange(len(labels)), labels]
    return 100 * np.mean(chances.argmax(axis=1) == labels), -np.mean(np.log(right))


def row(name):
    x, labels = PROBLEMS[name]()
    found = []
    for train, test in folds(x, labels):
        fit = qtt.fit_classifier(x[train], labels[train], outside="clip")
        fits = [fit.reselect(qtt.Selection(shape=shape)) for shape in ("linear", "sqrt")]
        boosted = HistGradientBoostingClassifier().fit(x[train], labels[train])
        models = [*(fit.probabilities for fit in fits), boosted.predict_proba]
        found.append([measures(model(x[test]), labels[test]) for model in models])
    return name, *np.mean(found, axis=0).T.ravel()


if __name__ == "__main__":
    models = ["linear penalty", "sqrt penalty", "boosting"]
    header = [f"{what}, {model}" for what in ("accuracy", "log loss") for model in models]
    *_, linear, root, boosted = zip(*table(["data", *header], map(row, PROBLEMS)), strict=True)
    ratios = (geometric_mean(np.divide(losses, boosted)) for losses in (linear, root))
    print("Log loss over boosting's, geometric mean: linear {:.3f}, sqrt {:.3f}".format(*ratios))
