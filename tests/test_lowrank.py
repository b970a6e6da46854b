"""The least-squares solver against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from qtt.data.reading import read_samples
from qtt.models.network.design import Design
from qtt.models.network.environments import TrainEnvironment, TreeEnvironment
from qtt.models.network.problem import Problem
from qtt.models.network.shrinkage import envelope
from qtt.models.network.starts import admissible_ranks, deepened
from qtt.models.network.tangent import Tangent
from qtt.models.network.trees import rearranged
from qtt.models.network.uncertainty import Linearised
from qtt.network import rounding
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.selection.complexities import dimension
from qtt.spaces.space import Axis, Space
from tests.networks import random_network


def problem_on(x, y, level, degree, weights=None):
    samples = read_samples(x, y, (0, 1), True, weights, None, None)[0]
    space = Space(tuple(Axis.polynomial(v, level, degree) for v in samples.variables))
    return Problem.of(Design(space, samples.x), samples)


def piecewise_columns(x, cells, degree):
    cell = np.minimum((x * cells).astype(int), cells - 1)
    powers = np.vander(x * cells - cell, degree + 1)
    return (np.eye(cells)[cell][:, :, None] * powers[:, None]).reshape(len(x), -1)


@pytest.mark.parametrize("tree", ["linear", "balanced"])
@pytest.mark.parametrize(("level", "degree", "base"), [(0, 5, 2), (3, 0, 2), (3, 2, 2), (2, 1, 3)])
def test_full_ranks_give_weighted_least_squares(level, degree, base, tree):
    rng = np.random.default_rng(level)
    x, y, weights, query = rng.random(400), rng.normal(size=400), rng.random(400), rng.random(50)
    options = {"level": level, "degree": degree, "base": base, "tree": tree, "domain": (0, 1)}
    f = qtt.fit_fixed(x, y, ranks=30, weights=weights, **options)
    roots = np.sqrt(weights)
    columns = piecewise_columns(x, base**level, degree) * roots[:, None]
    solution = np.linalg.lstsq(columns, y * roots)[0]
    assert_allclose(f(query), piecewise_columns(query, base**level, degree) @ solution, atol=1e-8)


@pytest.mark.parametrize("tree", [qtt.Tree.trivial(3), qtt.Tree(((2, 0), 1)), "linear"])
def test_full_ranks_in_several_variables_and_outputs(tree):
    rng = np.random.default_rng(0)
    x, y = rng.random((300, 3)), rng.normal(size=(300, 2))
    f = qtt.fit_fixed(x, y, degree=2, ranks=9, tree=tree, sweeps=8)
    columns = np.polynomial.polynomial.polyvander3d(*x.T, [2, 2, 2])
    assert_allclose(f(x), columns @ np.linalg.lstsq(columns, y)[0], atol=1e-7)


def test_a_leaf_of_many_categories_is_solved_exactly():
    rng = np.random.default_rng(0)
    codes, x, (heights, slopes) = np.arange(1500) % 150, rng.random(1500), rng.normal(size=(2, 150))
    table, y = {"site": [f"site {k}" for k in codes], "x": x}, heights[codes] + slopes[codes] * x
    f = qtt.fit_fixed(table, y, degree=1, ranks=2, weights=0.1 + rng.random(1500))
    assert_allclose(f(table), y, atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_a_train_and_a_general_tree_pose_the_same_equations(seed):
    rng = np.random.default_rng(seed)
    problem = problem_on(rng.random(200), rng.normal(size=200), 5, 2, rng.random(200))
    tree = qtt.Tree.linear(6)
    network = random_network(tree, problem.design.sizes, rng).baring(range(1, 10, 2))
    tensors, centre = list(network.tensors), 2 * int(rng.integers(1, 5))
    risks = []
    for environment in (TrainEnvironment(problem, network), TreeEnvironment(problem, network)):
        for source, target in rounding.edges_towards(tree, centre):
            if source not in network.bare:
                environment.leave(tensors, source, target)
        grams, sides, tensor = environment.equations(tensors, centre)
        slices = tensor.transpose(1, 0, 2).reshape(len(grams), -1)
        risks.append(np.einsum("ki,kij,kj", slices, grams, slices) - 2 * np.vdot(slices, sides))
    direct = problem.model(network, 0).squares - problem.weights @ problem.targets**2
    assert_allclose(risks, direct, rtol=1e-9)


def test_level_30_is_usable():
    x = np.random.default_rng(0).random(2000)
    f = qtt.fit_fixed(x, np.sin(5 * x), level=30, ranks=2, sweeps=20, domain=(0, 1))
    query = np.linspace(0, 1, 1001)
    assert f.level == 30
    assert_allclose(f(query), np.sin(5 * query), atol=1e-4)


def test_ranks_by_node_are_kept():
    rng = np.random.default_rng(0)
    x, y = rng.random((200, 3)), rng.normal(size=200)
    ranks = {(0,): 2, (1,): 3, (0, 1): 2, (2,): 2, (0, 1, 2): 1}
    assert qtt.fit_fixed(x, y, degree=3, ranks=ranks, tree="linear").ranks == ranks


@pytest.mark.parametrize("seed", range(5))
def test_the_jacobian_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    design = problem_on(rng.random((50, 4)), rng.normal(size=50), 0, 3).design
    tree = qtt.Tree.random(4, arity=3, rng=rng)
    network = rounding.admissible(random_network(tree, design.sizes, rng))
    tangent = Tangent(rounding.truncate(network, 1e-12))
    step = 1e-6 * rng.normal(size=tangent.size)
    change = design.values(tangent.moved(step)) - design.values(tangent.moved(-step))
    jacobian = tangent.jacobian(design.features_for(network), np.ones(50), False)
    assert_allclose(2 * step @ jacobian, change, atol=1e-8 * np.abs(change).max())
    assert tangent.size == dimension(tangent.network.shapes)


def test_the_variance_of_a_linear_model_is_the_textbook_one():
    rng = np.random.default_rng(0)
    x, query = np.sort(rng.random(80)), rng.random(9)
    problem = problem_on(x, rng.normal(size=80), 2, 1)
    network = rounding.admissible(
        Network.from_cores([rng.normal(size=shape) for shape in [(1, 2, 2), (2, 2, 2), (2, 2, 1)]])
    )
    variance = Linearised(problem, 1.0, network, None).variance(noise=3.0)
    columns, new = piecewise_columns(x, 4, 1), piecewise_columns(query, 4, 1)
    expected = 3 * np.einsum("ij,ji->i", new, np.linalg.solve(columns.T @ columns, new.T))
    assert_allclose(variance(query[:, None]), expected, rtol=1e-6)


def test_deepening_keeps_the_function():
    x = np.linspace(0, 1, 300)
    f = qtt.fit_fixed(x, np.cos(9 * x), level=3, degree=2, ranks=3)
    space = Space((Axis.polynomial(f.variables[0], 4, 2),))
    assert_allclose(qtt.Function(space, deepened(f.network, 2))(x), f(x), atol=1e-12)


def test_admissible_ranks_are_those_of_a_generic_tensor():
    rng = np.random.default_rng(0)
    tree, sizes = qtt.Tree.random(5, arity=3, rng=rng), [2, 3, 2, 4, 2]
    network = random_network(tree, sizes, rng, max_rank=7)
    network = Network(tree, network.tensors)
    dense = network.dense()
    for leaves, rank in zip(tree.nodes, admissible_ranks(tree, network.ranks, sizes), strict=True):
        unfolded = np.moveaxis(dense, leaves, range(len(leaves)))
        rows = np.prod([sizes[leaf] for leaf in leaves])
        assert np.linalg.matrix_rank(unfolded.reshape(rows, -1)) == rank


@pytest.mark.parametrize("seed", range(3))
def test_sliding_finds_the_factors_of_a_product(seed):
    rng = np.random.default_rng(seed)
    pairs = qtt.Tree((((0, 3), (1, 5)), (2, 4)))
    tensors = [
        np.eye(3) if leaf >= 0 else rng.normal(size=(3, 3, 1) if len(leaves) == 2 else (1, 1, 1))
        for leaf, leaves in zip(pairs.leaf_at, pairs.nodes, strict=True)
    ]
    product = Network(pairs, tuple(tensors))
    network = regraft(product, qtt.Tree.linear(6))
    for _ in range(3):
        network = rearranged(network, 1e-9, network.tree.root, rng)
    assert_allclose(network.dense(), product.dense(), atol=1e-9)
    assert dimension(network.shapes) == dimension(product.shapes)


def test_the_envelope_is_the_largest_entry_beyond():
    values = np.random.default_rng(0).random((3, 4, 2))
    for (a, b, c), found in np.ndenumerate(envelope(values)):
        assert found == values[a:, b:, c:].max()
