"""`python -m qtt`: learn a built-in example, print the choice, and write a picture."""

import argparse

import numpy as np
from matplotlib.figure import Figure

import qtt


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m qtt", description="Learn a built-in example.")
    parser.add_argument("picture", nargs="?", default="qtt-example.png", help="where to draw it")
    picture = parser.parse_args().picture

    rng = np.random.default_rng(0)
    x = rng.random(1000)
    y = np.sqrt(x) + 0.1 * np.sin(70 * x) - 0.5 * (x > 0.6) + rng.normal(0, 0.05, len(x))
    fit = qtt.fit_select(x, y)
    print(fit)

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    fit.plot(figure.subplots())
    figure.savefig(picture, dpi=110)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main()
