"""All that a file may hold. These entries are the format: released names never change.

A new kind is one more entry, and a new field is one more `Field` with a default.
"""

from math import inf

from qtt.files import networks
from qtt.files.schema import Field, Kind

POSITIVE = 5e-324
UNBOUNDED = (-inf, inf)
LAZY = Field(is_lazy=True)

FUNCTIONS = {
    "function": Kind(
        "functions.function.Function",
        "space network outside tabular",
        loose=Field(default=False),
        precision=Field(default=0.0),
        bounds=Field(default=UNBOUNDED),
    ),
    "space": Kind("spaces.space.Space", "outputs", axes=Field("V")),
    "axis": Kind("spaces.space.Axis", "variable grid basis"),
    "variable": Kind(
        "spaces.variables.Variable",
        "name domain dates categories",
        zone=Field(default=""),
        fill=Field(default=None),
        flags=Field(default=""),
        named=Field(default=True),
        periods=Field(default=()),
        drifts=Field(default=(0.0, 0.0)),
        law=Field(default=None),
        dependence=Field(default=0.0),
    ),
    "law": Kind("spaces.laws.Law", "masses is_given", values=Field("q")),
    "tensorization": Kind("spaces.tensorization.Tensorization", "level base domain"),
    "categories": Kind("spaces.bases.Categories", "count"),
    "custom": Kind("spaces.bases.Custom", "features count"),
    "hermite": Kind("spaces.bases.Hermite", "degree mean std"),
    "knot splines": Kind("spaces.knots.KnotSplines", "knots degree"),
    "legendre": Kind("spaces.bases.Legendre", "degree"),
    "splines": Kind("spaces.bases.Splines", "level degree"),
    "trigonometric": Kind("spaces.bases.Trigonometric", "degree"),
    "wavelets": Kind("spaces.bases.Wavelets", "level degree"),
    "tree": Kind("spaces.tree.Tree", "postfix", split=networks.postfix, join=networks.tree),
    "network": Kind(
        "network.network.Network",
        "tree sizes ranks bare entries",
        split=networks.flattened,
        join=networks.network,
    ),
}

_SELECTED = "table selection outside tabular samples"
FITS = {
    "fit": Kind(
        "fits.regression.Fit",
        f"{_SELECTED} noise_model findings rows is_complex",
        outputs=Field("O"),
        bounds=Field(default=UNBOUNDED),
    ),
    "classifier": Kind(
        "fits.classifier.Classifier",
        f"{_SELECTED} dtype",
        labels=Field("O"),
        akaike_constant=Field(least=0),
    ),
    "density": Kind(
        "fits.density.Density",
        _SELECTED,
        unit=Field(least=POSITIVE),
        mixtures=Field("C"),
        ties=Field(default=()),
        akaike_constant=Field(least=0),
    ),
    "table": Kind(
        "inference.stored.StoredTable",
        "columns guard_terms pilot_row rivals selection verdict",
        n=Field(least=POSITIVE),
        scale=Field("O", POSITIVE),
        offset=Field("O"),
        estimates=Field("C"),
        constant=Field(least=0),
        new_risks=Field("CO"),
    ),
    "estimate": Kind(
        "inference.estimates.Estimate",
        "family risk dof model_weight surcharge freedom noise periods jumps is_network non_zeros",
        inflation=LAZY,
        function=LAZY,
        variance=LAZY,
        parts=LAZY,
        dropped=(
            "left_out",
            "at_rows",
            "leverages",
            "residuals",
            "refit",
            "from_blocks",
            "weighs_noise",
        ),
    ),
    "part": Kind("inference.estimates.Part", "name function"),
    "selection": Kind(
        "selection.criterion.Selection", "complexity shape model_weights calibration guard"
    ),
    "tabulated weights": Kind(
        "selection.weights.Tabulated", complexities=Field("c"), weights=Field("c")
    ),
    "verdict": Kind("selection.criterion.Verdict", "choice known_terms", weights=Field("C")),
    "choice": Kind(
        "selection.slope.Choice",
        "constant",
        index=Field(least=0),
        risks=Field("C"),
        shapes=Field("C"),
        complexities=Field("C"),
    ),
    "samples": Kind(
        "data.samples.Samples",
        "counts scatter",
        variables=Field("V"),
        x=Field("rV"),
        y=Field("rO"),
        weights=Field("r"),
        scale=Field("O"),
        offset=Field("O"),
        dropped=("noise",),
    ),
}

_LIKELIHOODS = "inference.likelihoods"
FINDINGS = {
    "noise": Kind(
        "inference.noise.Noise", "factors", variance=Field("O", 0), freedom=Field(least=POSITIVE)
    ),
    "noise factor": Kind(
        "inference.noise.Factor",
        output=Field(least=0),
        column=Field(least=-1),
        points=Field("p"),
        ratios=Field("p", 0),
    ),
    "findings": Kind(
        "fits.findings.Findings",
        "likelihood excess deviation copies outliers chi_square is_blind",
        checks=LAZY,
    ),
    "checks": Kind(
        "inference.checks.Checks",
        "trend",
        risk=Field(least=0),
        inflation=Field(least=0),
        rounding=Field(default=None),
        overshoot=Field(default=None),
        unseen=Field(default=()),
        unnoticed=Field(least=0, default=0.0),
    ),
    "trend": Kind("inference.checks.Trend", "correlation function variance"),
    "rows": Kind("fits.findings.Rows", "aside outliers", count=Field(least=1), table=LAZY),
    "bernoulli": Kind(f"{_LIKELIHOODS}.bernoulli.Bernoulli"),
    "clipped": Kind(f"{_LIKELIHOODS}.clipped.Clipped", "noise is_share"),
    "correlated": Kind(f"{_LIKELIHOODS}.correlated.Correlated", "neighbours"),
    "gamma": Kind(f"{_LIKELIHOODS}.gamma.Gamma"),
    "normal": Kind(f"{_LIKELIHOODS}.normal.Normal"),
    "poisson": Kind(f"{_LIKELIHOODS}.poisson.Poisson"),
    "several": Kind(f"{_LIKELIHOODS}.several.Several", "parts"),
    "student": Kind(
        f"{_LIKELIHOODS}.student.Student", tail=Field(least=1), width=Field(least=POSITIVE)
    ),
}

DENSITIES = {
    "mixture": Kind("models.density.mixture.Mixture", weights=Field("t", 0), factors=Field("V")),
    "gaussian mixture": Kind(
        "models.density.gaussians.GaussianMixture",
        variables=Field("V"),
        weights=Field("t", 0),
        means=Field("ta"),
        covariances=Field("taa"),
    ),
    "ties": Kind("models.density.ties.Ties", "origin atoms", step=Field(least=0)),
    "factors": Kind(
        "models.density.mixture.Factors",
        "variable margin axis",
        places=Field("p"),
        shares=Field("pt"),
    ),
    "pieces": Kind(
        "models.density.pieces.Pieces", edges=Field("e"), left=Field("ct"), right=Field("ct")
    ),
}

VARIANCES = {
    "spline variance": Kind(
        "models.spline.variance.SplineVariance",
        "variable depth shape",
        members=Field("m"),
        shares=Field("m", 0),
    ),
    "random curve": Kind(
        "models.spline.curve.RandomCurve",
        "mean",
        factor=Field("sw"),
        spline_root=Field("sk"),
        dense_root=Field("kk"),
    ),
    "curve": Kind("models.spline.curve.Curve", "splines parts spline dense"),
    "curve splines": Kind("models.spline.splines.Splines", "inner_edges degree warp"),
    "warp": Kind("models.spline.warp.Warp", "place width"),
    "steps": Kind("models.spline.steps.Steps", "ramps"),
    "power": Kind("models.spline.ends.Power", "end exponent"),
    "shape": Kind("models.spline.shape.Shape", "direction low high"),
    "periodic variance": Kind(
        "models.periodic.variance.PeriodicVariance",
        "expansion tolerance",
        variables=Field("V"),
        root=Field("uu"),
        lattices=Field(default=()),
    ),
    "expansion": Kind(
        "models.periodic.expansion.Expansion",
        "coordinates atoms coefficients",
        logs=Field(is_finite=False),
    ),
    "coordinate": Kind(
        "models.periodic.atoms.Coordinate",
        "periodic doubt weight jumps",
        frequency=Field("V"),
        origin=Field("V"),
        spans=Field("V"),
    ),
    "added variance": Kind("inference.sums.AddedVariance", parts=Field("k")),
    "cell variance": Kind("models.network.cells.CellVariance", "axis edges", roots=Field("kpp")),
    "kernel": Kind(
        "models.gaussian_process.kernel.Kernel",
        "space interacting factors",
        curves=Field("V"),
        amplitude=Field(least=0),
    ),
    "lattice": Kind(
        "models.lattice.Lattice", "base digits", variables=Field("V"), points=Field("V")
    ),
    "lattice variance": Kind(
        "models.lattice_variance.LatticeVariance",
        "lattice powers",
        table=Field(least=0),
        midway=Field("V"),
    ),
    "pooled variance": Kind(
        "files.pooling.Pooled", "posterior", levels=Field("l"), shifts=Field("l")
    ),
    "posterior": Kind(
        "models.gaussian_process.posterior.Posterior",
        "kernel",
        points=Field("nV"),
        noises=Field("n", 0),
        mixing=Field(),
    ),
    "group variance": Kind(
        "models.groups.GroupVariance", "space", column=Field(least=0), variances=Field("k", 0)
    ),
    "blind variance": Kind("search.grouped.BlindVariance", "inner space"),
    "linear variance": Kind("models.linear.LinearVariance", "space", root=Field("kr")),
    "constant variance": Kind("models.constant.ConstantVariance", "space", variance=Field(least=0)),
    "score variance": Kind("search.scores.ScoreVariance", "in_scores", variables=Field("V")),
    "sum variance": Kind(
        "search.outputs.SumVariance",
        parts=Field("k"),
        functions=Field("k"),
        loadings=Field("kO"),
        turning=Field("O"),
    ),
    "tangent variance": Kind(
        "models.network.uncertainty.TangentVariance", "space network draws offset_draws"
    ),
    "widened variance": Kind("inference.smoother.WidenedVariance", "known", factor=Field(least=0)),
}

# The variances of a fit that was first saved in version 1.
_V1 = "files.version1.variances"
FIRST_VARIANCES = {
    "v1 curve variance": Kind(f"{_V1}.Curve", points=Field("p"), values=Field("p", 0)),
    "v1 grid variance": Kind(
        f"{_V1}.Grid",
        "at_points",
        origins=Field("V"),
        steps=Field("V", POSITIVE),
        midway=Field("V"),
    ),
    "v1 kernel": Kind(
        f"{_V1}.Kernel", "space interacting factors", curves=Field("V"), amplitude=Field(least=0)
    ),
    "v1 lattice variance": Kind(
        f"{_V1}.Lattice", low=Field("V"), high=Field("V"), table=Field(least=0)
    ),
    "v1 posterior": Kind(f"{_V1}.Posterior", "kernel", points=Field("nV"), noises=Field("n", 0)),
    "v1 sum variance": Kind(
        f"{_V1}.Sum",
        parts=Field("k"),
        functions=Field("k"),
        loadings=Field("kO"),
        turning=Field("O"),
    ),
    "v1 tangent variance": Kind(f"{_V1}.Tangent", "space network draws offset_draws"),
    "v1 widened variance": Kind(f"{_V1}.Widened", "known", factor=Field(least=0)),
}

KINDS = FUNCTIONS | FITS | FINDINGS | DENSITIES | VARIANCES | FIRST_VARIANCES

# A lazy field that is one of these methods, or a `functools.partial` of one of these, is stored
# as its arguments. They are smaller than its result, and often shared.
COSTLY_RECIPES = {
    "mixture network": "qtt.models.density.networks.as_function",
    "interpolated density": "qtt.models.density.networks.interpolated",
    "sum of components": "qtt.search.outputs.summed",
}
RECIPES = COSTLY_RECIPES | {
    "spline mean": "qtt.models.spline.variance.SplineVariance.mean",
    "spline parts": "qtt.models.spline.variance.SplineVariance.parts",
}

# The kinds that hold rows of the inputs, which `samples=False` pools.
WITH_ROWS = ("posterior", "v1 posterior")
