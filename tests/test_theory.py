from itertools import product
from math import prod

import numpy as np
import pytest

import qtt
from qtt import Tree, theory
from qtt.network.network import Network
from qtt.theory import Contrast

TREES = [Tree(0), Tree.linear(2), Tree.linear(3), Tree.trivial(3)]


def enumerated(tree, most, features, outputs):
    """How many choices of ranks and features have each complexity, by listing them all."""
    counts = np.zeros(most + 1, int)
    free = range(1, most - tree.root + 1)
    for *ranks, root in product(*[free] * tree.root, range(1, outputs + 1)):
        ranks.append(root)
        interior = sum(
            ranks[node] * prod(ranks[child] for child in family)
            for node, family in enumerate(tree.children)
            if family
        ) + outputs * root * (root != outputs)
        if interior > most:
            continue
        for sizes in [features] if features else product(free, repeat=len(tree.leaves)):
            total = interior + sum(
                ranks[n] * s for n, s in zip(tree.leaf_nodes, sizes, strict=True)
            )
            if total <= most:
                counts[total] += 1
    return counts.tolist()


@pytest.mark.parametrize("tree", TREES, ids=repr)
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("fixed", [False, True])
def test_count_matches_enumeration(tree, outputs, fixed):
    features = [2, 1, 2][: len(tree.leaves)] if fixed else None
    counts = [theory.count_models(c, tree, features, outputs) for c in range(14)]
    assert counts == enumerated(tree, 13, features, outputs)
    assert sum(counts)


@pytest.mark.parametrize("tree", [*TREES, Tree.balanced(4)], ids=repr)
@pytest.mark.parametrize("outputs", [1, 2])
def test_bound_and_weights_cover_the_count(tree, outputs):
    nodes, arity = tree.root + 1 + (outputs > 1), max(2, *map(len, tree.children))
    total = 0.0
    for c in range(1, 31):
        count = theory.count_models(c, tree, outputs=outputs)
        assert count <= np.exp(theory.log_count_bound(c, nodes, arity))
        total += count * theory.weight_sum(theory.model_weight(c, nodes, 0.1, arity=arity))
    assert 0 < total <= 1 / np.expm1(0.1)


def test_all_trees_add_their_number():
    extra = theory.model_weight(20, 7, all_trees=True) - theory.model_weight(20, 7)
    assert np.exp(extra) == pytest.approx(15)


def normalised(tree, ranks, rng, near=None, step=1.0):
    """Tensors whose matrices have spectral norm 1, which bounds their multilinear norm."""
    tensors = []
    for node, family in enumerate(tree.children):
        tensor = step * rng.normal(size=(*([ranks[c] for c in family] or [3]), ranks[node]))
        tensor += near.tensors[node] if near else 0
        tensors.append(tensor / spectral(tensor))
    return Network(tree, tuple(tensors))


def spectral(tensor):
    return np.linalg.norm(tensor.reshape(-1, tensor.shape[-1]), 2)


@pytest.mark.parametrize("seed", range(20))
def test_continuity_constant_is_at_most_one(seed):
    rng = np.random.default_rng(seed)
    tree = Tree.random(int(rng.integers(1, 6)), arity=3, rng=rng)
    ranks = [*rng.integers(1, 4, tree.root), 1]
    features = rng.normal(size=(len(tree.leaves), 3, 5000))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    first = normalised(tree, ranks, rng)
    second = normalised(tree, ranks, rng, first, 10 ** rng.uniform(-4, 0))
    one, other = (net.messages(features.__getitem__)[-1] for net in (first, second))
    moved = sum(spectral(a - b) for a, b in zip(first.tensors, second.tensors, strict=True))
    assert np.abs(one).max() <= 1
    assert 0 < np.abs(one - other).max() <= moved


def test_complexities_of_a_known_train():
    f = qtt.compress(np.sin(5 * np.linspace(0, 1, 8)))
    sizes = [prod(shape) for shape in f.shapes]
    assert theory.complexity(f) == f.complexity == sum(sizes)
    assert theory.complexity(f, "neurons") == sum(shape[-1] for shape in f.shapes)
    assert theory.complexity(f, "sparse") < sum(sizes)


def test_contrast_constants_are_nearly_reached():
    rng = np.random.default_rng(0)
    f, g, y = rng.choice([-2, -1.99, 1.99, 2], size=(3, 20_000, 3))
    losses = {
        Contrast.regression(2, 3): lambda f: np.sum((y - f) ** 2, axis=1),
        Contrast.density(2, 5): lambda f: 5 * np.mean(f**2, axis=1) - 2 * f[:, 0],
        Contrast.log_loss(2, 3): lambda f: np.logaddexp.reduce(f, axis=1) - f[:, 0],
    }
    for contrast, loss in losses.items():
        slopes = np.abs(loss(f) - loss(g)) / np.maximum(np.abs(f - g).max(axis=1), 1e-9)
        assert 0.9 * contrast.bound < np.abs(loss(f)).max() <= contrast.bound
        assert 0.9 * contrast.lipschitz < slopes.max() <= contrast.lipschitz


def test_formulas():
    contrast = Contrast.density(2, 3)  # B = 16, 𝓛 = 14.
    beta = 6 * 14 * 2 * 5 / 16
    assert theory.metric_entropy([0.1, 2], 7, 5, 2) == pytest.approx([7 * np.log(300), 0])
    assert theory.bracketing_entropy(0.1, 7, 5, 2, 4) == pytest.approx(7 * np.log(1200))
    assert theory.bracketing_entropy(0.1, 7, 5, 2, 4, np.inf) == pytest.approx(7 * np.log(600))
    tail = 2 * np.exp(7 * np.log(beta / 0.1) - 50)
    assert theory.estimation_tail([6.4, 0.1], 7, 5, 1e4, contrast) == pytest.approx([tail, 1])
    penalty = 64 * np.sqrt(2 * np.log(beta * 100) * 7 / 1e4) + 32 * np.sqrt(3 / 2e4)
    assert theory.general_penalty(7, 3, 5, 1e4, contrast) == pytest.approx(penalty)
    bound = theory.general_oracle_bound([0.5, 99], 7, 3, 5, 1e4, contrast)
    assert bound == pytest.approx(0.5 + penalty + 16 * 2 * np.exp(-3) * np.sqrt(np.pi / 2e4))
    share = (1 + np.log(15 / (4 * np.e))) * 7 / 2500
    penalty = 4 * (share * np.log(1 / share) + 3 / 5000)
    assert theory.least_squares_penalty(7, 3, 5, 1e4, radius=2) == pytest.approx(penalty)
    bound = theory.least_squares_oracle_bound([0.5], 7, 3, 5, 1e4, radius=2)
    assert bound == pytest.approx(3 * (0.5 + penalty) + 4 * np.exp(-3) / 1e4 * 1.5 / 0.25, rel=1e-9)
    assert (np.diff(theory.least_squares_penalty(np.arange(1, 5000), 0, 5, 100)) > 0).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.metric_entropy(0, 5, 3),
        lambda: theory.metric_entropy(np.nan, 5, 3),
        lambda: theory.general_penalty(5, -1, 3, 10, Contrast.regression()),
        lambda: theory.least_squares_penalty(5, 1, 3, 10, eps=1),
        lambda: theory.count_models(10**6, Tree.linear(2)),
        lambda: Contrast.density(-1),
    ],
)
def test_arguments_out_of_range_are_refused(call):
    with pytest.raises(ValueError, match="must|NaN"):
        call()
