"""Write a small file of each kind in today's format: ``python -m tests.write_saved_files``.

Run it before a format's first release, and never after.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import qtt
from qtt import bases
from qtt.files.archive import VERSION
from tests.answers import answers, growth

SAVED = Path(__file__).parent / "saved"


def models():
    """Each model's name, and a call that makes it."""
    rng = np.random.default_rng(0)
    x, noise, table = rng.random(150), rng.normal(size=150), rng.random((60, 2))
    surface = np.sin(3 * table[:, 0]) * table[:, 1] + 0.02 * noise[:60]
    image = np.sin(np.arange(12) / 3)[:, None] * np.arange(10) + 0.3 * noise[:120].reshape(12, 10)
    frame = pd.DataFrame({"size": x[:60], "kind": list("abc") * 20})
    fit, networks = qtt.fit_select, qtt.Search(smoothing=False, steps=3)
    leaves = [bases.Hermite(2), bases.Splines(1), bases.Trigonometric(1), bases.Wavelets(1)]
    return {
        "function": lambda: qtt.interpolate(lambda t: np.exp(5j * t), (0, 1), tol=1e-6),
        "curve": lambda: fit(x, np.sqrt(x) + (x > 0.6) + 0.05 * (0.1 + x) * noise),
        "networks": lambda: fit(
            x, x**2 + 0.01 * noise, search=networks, selection=qtt.Selection(model_weights=np.sqrt)
        ),
        "table": lambda: fit(table, surface),
        "pooled": lambda: fit(table, surface),
        "categories": lambda: fit(frame, frame["size"] * (frame.kind == "b") + 0.05 * noise[:60]),
        "bases": lambda: fit(np.c_[table, x[:60], x[-60:]], surface, bases=leaves, search=networks),
        "custom": lambda: fit(table, surface, bases=bases.Custom(growth), search=networks),
        "outputs": lambda: fit(x[:40], np.c_[x, x + x**2][:40] + 0.01 * noise[:80].reshape(40, 2)),
        "image": lambda: fit(image),
        "constant": lambda: fit(table[:20], noise[:20]),
        "classifier": lambda: qtt.fit_classifier(x, np.where(x + 0.2 * noise > 0.5, "a", "b")),
        "density": lambda: qtt.fit_density(x**2),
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
        model, path = make(), SAVED / f"v{VERSION}-{name}.qtt"
        model.save(path, **{"samples": False} if name == "pooled" else {})
        points = points_in(getattr(model, "function", model))
        # Pooling changes the bands. Otherwise the file must give what the model itself gave.
        found = answers(qtt.load(path) if name == "pooled" else model, points)
        rounded = json.loads(
            json.dumps({key: np.asarray(values).tolist() for key, values in found.items()}),
            parse_float=lambda text: float(f"{float(text):.10g}"),
        )
        text = json.dumps({"points": points} | rounded, separators=(",", ":"))
        path.with_suffix(".json").write_text(text + "\n")
        print(f"{path.name:24}{path.stat().st_size:8} bytes")
