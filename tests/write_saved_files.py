"""Write a small file of each kind in today's format: ``python -m tests.write_saved_files``.

It writes only those that are missing: a file that a release wrote is never replaced.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import qtt
from qtt import bases
from qtt.files.archive import VERSION
from tests.answers import answers, growth

SAVED = Path(__file__).parent / "saved"
WITHOUT_SAMPLES = ("pooled", "image")


def models():
    """Each model's name, and a call that makes it."""
    rng = np.random.default_rng(0)
    x, noise, table = rng.random(150), rng.normal(size=150), rng.random((60, 2))
    surface = np.sin(3 * table[:, 0]) * table[:, 1] + 0.02 * noise[:60]
    image = np.add.outer(np.arange(56), np.arange(56) / 2) + rng.normal(0, 5, (56, 56))
    frame = pd.DataFrame({"size": x[:60], "kind": list("abc") * 20})
    steps, red = np.linspace(0, 1, 150), lfilter([0.1], [1, -0.8], noise)
    fit, networks = qtt.fit_select, qtt.Search(smoothing=False, steps=3)
    leaves = [bases.Hermite(2), bases.Splines(1), bases.Trigonometric(1), bases.Wavelets(1)]
    return {
        "function": lambda: qtt.interpolate(lambda t: np.exp(5j * t), (0, 1), tol=1e-6),
        "curve": lambda: fit(x, np.sqrt(x) + (x > 0.6) + 0.05 * (0.1 + x) * noise),
        "periodic": lambda: fit(
            x, 9.3 * x % 1 + 3 * np.abs(x - 0.4) + 0.05 * noise, periods=[1 / 9.3]
        ),
        "warped": lambda: fit(np.exp(9 * x[:40]), np.sin(4 * x[:40]) + 0.05 * noise[:40]),
        "monotone": lambda: fit(x[:40], x[:40] ** 3 + 0.1 * noise[:40], monotone="increasing"),
        "pruned": lambda: fit(x, np.abs(x - 0.375) + 0.01 * noise, method="tensor"),
        "counts": lambda: fit(x[:60], np.round(9 * x + 2 * np.abs(noise))[:60], noise="poisson"),
        "binary": lambda: fit(x[:60], 1.0 * (x + 0.3 * noise > 0.5)[:60], noise="bernoulli"),
        "gamma": lambda: fit(x[:60], np.exp(x + 0.3 * noise)[:60], noise="gamma"),
        "shares": lambda: fit(
            x,
            stats.binom.ppf(stats.norm.cdf(noise), 20, 0.5 + 0.499 * np.sin(7 * x)) / 20,
            domain=(0, 1),
        ),
        "student": lambda: fit(x[:60], (x + 0.05 * noise**3)[:60], noise="student"),
        "correlated": lambda: fit(steps, np.sin(3 * steps) + red, noise="correlated"),
        "rough": lambda: fit(steps, np.sin(3 * steps) + red, noise="auto"),
        "networks": lambda: fit(
            x, x**2 + 0.01 * noise, search=networks, selection=qtt.Selection(model_weights=np.sqrt)
        ),
        "table": lambda: fit(table, surface),
        "linear": lambda: fit(table, table @ [2, -1] + 0.1 * noise[:60]),
        "laws": lambda: fit(table, surface, domain=[stats.beta(2, 2), (0, 1)]),
        "scores": lambda: fit(
            np.exp(noise[:40]), noise[:40] ** 2 + 0.01 * x[:40], domain=stats.lognorm(1)
        ),
        "pooled": lambda: fit(table, surface),
        "categories": lambda: fit(frame, frame["size"] * (frame.kind == "b") + 0.05 * noise[:60]),
        "bases": lambda: fit(np.c_[table, x[:60], x[-60:]], surface, bases=leaves, search=networks),
        "custom": lambda: fit(table, surface, bases=bases.Custom(growth), search=networks),
        "outputs": lambda: fit(x[:40], np.c_[x, x + x**2][:40] + 0.01 * noise[:80].reshape(40, 2)),
        "several": lambda: fit(
            x[:40], np.round(np.c_[9 * x, 5 - 5 * x] + np.abs(noise)[:, None])[:40], noise="poisson"
        ),
        "rounded": lambda: fit(x, np.round(np.exp(-((8 * x - 4) ** 2)), 1)),
        "self-similar": lambda: fit(x, np.sqrt(x) + 1e-3 * noise, domain=(0, 1), method="tensor"),
        "groups": lambda: fit(
            {
                "size": np.tile(x, 5),
                "subject": np.char.add("s", (np.arange(750) % 301).astype(str)),
            },
            np.tile(x + 0.1 * noise, 5) + np.sin(np.arange(750) % 301),
        ),
        "image": lambda: fit(image, domain=[(0, 1), (0, 1)]),
        "constant": lambda: fit(table[:20], noise[:20]),
        "classifier": lambda: qtt.fit_classifier(x, np.where(x + 0.2 * noise > 0.5, "a", "b")),
        "density": lambda: qtt.fit_density(x**2),
        "ties": lambda: qtt.fit_density(np.round(5 * x) ** 2 / 5),
        "gaussians": lambda: qtt.fit_density(np.c_[noise[:75], noise[:75] + 0.1 * noise[75:]]),
        "joint-density": lambda: qtt.fit_density(table + table[:, :1]),
    }


def points_in(function):
    """Three points, as a call takes them."""
    columns = {
        variable.name: variable.shown(np.interp([0.3, 0.55, 0.8], (0, 1), variable.domain))
        if np.isfinite(variable.domain).all()
        else np.array([0.3, 0.55, 0.8])
        for variable in function.variables
    }
    return {name: column.tolist() for name, column in columns.items()}


if __name__ == "__main__":
    for name, make in models().items():
        if (path := SAVED / f"v{VERSION}-{name}.qtt").exists():
            continue
        model = make()
        model.save(path, **{"samples": False} if name in WITHOUT_SAMPLES else {})
        points = points_in(getattr(model, "function", model))
        # Pooling changes the bands. Otherwise the file must give what the model itself gave.
        found = answers(qtt.load(path) if name in WITHOUT_SAMPLES else model, points)
        rounded = json.loads(
            json.dumps({key: np.asarray(values).tolist() for key, values in found.items()}),
            parse_float=lambda text: float(f"{float(text):.10g}"),
        )
        text = json.dumps({"points": points} | rounded, separators=(",", ":"))
        path.with_suffix(".json").write_text(text + "\n")
        print(f"{path.name:24}{path.stat().st_size:8} bytes")
