"""What a model says of itself. Each file in `saved/` has this beside it, in JSON."""

import numpy as np

import qtt

SELECTIONS = [
    qtt.Selection(),
    qtt.Selection(guard=False, model_weights=None),
    qtt.Selection("representation", calibration="jump"),
    qtt.Selection("sparse", "sqrt"),
    qtt.Selection("neurons", calibration="slope", guard=False),
    qtt.Selection("representation", "log", calibration="threshold"),
    qtt.Selection(calibration=0.5, model_weights=np.sqrt),
]


def growth(x):
    """The feature map of the saved fits that have one."""
    return np.c_[np.ones(len(x)), np.exp(x), x]


def answers(model, points):
    if isinstance(model, qtt.Function):
        values = model(points)
        return {"values": [values.real, values.imag] if model.is_complex else values}
    found = _of_choice(model, points)
    found["candidates"] = [candidate.function(points) for candidate in model.candidates]
    found["risks"] = [candidate.empirical_risk for candidate in model.candidates]
    for number, selection in enumerate(SELECTIONS):
        other = _of_choice(model.reselect(selection), points)
        found |= {f"{name} {number}": values for name, values in other.items()}
    if isinstance(model, qtt.Fit):
        found["noise"] = model.noise
        found["parts"] = [part.function(points) for part in model.parts]
        found |= {"periods": model.periods, "jumps": model.jumps}
        if model.rows:
            found |= {"residuals": model.residuals[:5], "outliers": model.outliers.nonzero()[0]}
    elif hasattr(model, "cdf"):
        found["cdf"] = model.cdf(points)
        found["marginal"] = model.marginal(0)(_first_column(points))
    return found


def _of_choice(fit, points):
    found = {
        "index": fit.index,
        "risk": fit.risk,
        "values": fit.probabilities(points) if hasattr(fit, "classes") else fit(points),
        "complexities": [candidate.complexity for candidate in fit.candidates],
        "weights": [candidate.weight for candidate in fit.candidates],
        "penalties": [candidate.penalty for candidate in fit.candidates],
    }
    if isinstance(fit, qtt.Fit):
        found["intervals"] = fit.interval(points, kind="prediction")
        found["bands"] = fit.interval(points, 0.8)
    return found


def _first_column(points):
    if isinstance(points, dict):
        return next(iter(points.values()))
    return np.reshape(points, (len(points), -1))[:, 0]
