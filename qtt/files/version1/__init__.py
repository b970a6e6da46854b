"""Reading version 1, record by record. The kinds that are not named here have not changed."""

from functools import partial
from typing import Any

from qtt.files import networks, schemas
from qtt.files.schema import Field, Kind
from qtt.files.schemas import LAZY, POSITIVE
from qtt.files.version1 import results, variances


def _fit(name: str, plain: str, **described: Any) -> Kind:
    join = partial(results.converted, schemas.KINDS[name])
    return Kind("", f"board selection outside tabular samples {plain}", join=join, **described)


KINDS = {
    **schemas.FUNCTIONS,
    **schemas.DENSITIES,
    **{name: schemas.FITS[name] for name in ("samples", "selection", "tabulated weights")},
    **{name.removeprefix("v1 "): kind for name, kind in schemas.FIRST_VARIANCES.items()},
    "noise": Kind(
        "",
        variance=Field("O", 0),
        freedom=Field(least=POSITIVE),
        points=Field("p"),
        ratios=Field("pO", 0),
        join=results.noise,
    ),
    "network": Kind("", "tree tensors bare", join=networks.checked),
    "pooled posterior": Kind(
        "",
        "kernel",
        points=Field("nV"),
        noises=Field("n", 0),
        levels=Field("l"),
        shifts=Field("l"),
        join=variances.pooled,
    ),
    "estimate": Kind(
        "inference.estimates.Estimate",
        "family risk dof",
        freedom=Field(default=0.0),
        left_out=Field(default=0.0),
        choices=Field(attribute="model_weight"),
        spread=Field(attribute="inflation", is_lazy=True),
        function=LAZY,
        variance=LAZY,
    ),
    "board": Kind(
        "inference.estimates.CandidateTable",
        n=Field(least=POSITIVE),
        scale=Field("O", POSITIVE),
        offset=Field("O"),
        estimates=Field("C"),
    ),
    "fit": _fit("fit", "noise_model", outputs=Field("O")),
    "classifier": _fit("classifier", "price dtype", labels=Field("O")),
    "density": _fit("density", "price", unit=Field(least=POSITIVE), mixtures=Field("C")),
}
