"""Classes against scikit-learn: `python -m benchmarks.classes [accuracy|boosting|process]`."""

import argparse
import warnings
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qtt
from benchmarks.report import geometric_mean, table
from benchmarks.timing import seconds

TEST_ROWS = 20_000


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


def accuracy():
    models = ["linear penalty", "sqrt penalty", "boosting"]
    header = [f"{what}, {model}" for what in ("accuracy", "log loss") for model in models]
    *_, linear, root, boosted = zip(*table(["data", *header], map(row, PROBLEMS)), strict=True)
    ratios = (geometric_mean(np.divide(losses, boosted)) for losses in (linear, root))
    print("Log loss over boosting's, geometric mean: linear {:.3f}, sqrt {:.3f}".format(*ratios))


def boosting(inputs):
    return HistGradientBoostingClassifier(random_state=0)


def process(inputs):
    """A Gaussian process with one length for each input."""
    return make_pipeline(StandardScaler(), GaussianProcessClassifier(1.0 * RBF(np.ones(inputs))))


# Rows, inputs and classes.
SIZES = {
    boosting: [(300, 3, 2), (2000, 8, 4), (20_000, 6, 2), (200_000, 6, 3), (1_000_000, 4, 2)],
    process: [(100, 4, 3), (300, 3, 2), (1000, 6, 2), (600, 8, 4)],
}


def speed(peer=boosting):
    """For each size: its name, both log losses on new samples, both times, and their ratio."""
    warnings.filterwarnings("ignore", module="sklearn")
    ours = partial(qtt.fit_classifier, outside="clip", workers=1)
    ours(*PROBLEMS["iris"]())
    for n, inputs, classes in SIZES[peer]:
        x, labels = datasets.make_classification(
            n + TEST_ROWS,
            inputs,
            n_informative=min(inputs, 5),
            n_redundant=0,
            n_classes=classes,
            random_state=n,
        )
        fits, times = [], []
        for learn in (ours, peer(inputs).fit):
            times.append(seconds(partial(_keep, fits, learn, x[:n], labels[:n])))
        models = fits[0].probabilities, fits[-1].predict_proba
        losses = [measures(model(x[n:]), labels[n:])[1] for model in models]
        yield f"{n} x {inputs}, {classes} classes", *losses, *times, times[1] / times[0]


def _keep(fits, learn, *data):
    fits.append(learn(*data))


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=["accuracy", *peers], default="accuracy")
    if (what := parser.parse_args().what) in peers:
        header = ["log loss, qtt", f"log loss, {what}", "qtt, s", f"{what}, s", "ratio"]
        table(["data", *header], speed(peers[what]))
    else:
        accuracy()
