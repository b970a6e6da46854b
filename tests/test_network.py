import numpy as np
import pytest
from numpy.testing import assert_allclose

from qtt import Tree
from qtt.network import factors, rounding
from qtt.network.algebra import add
from qtt.network.network import Network
from tests.networks import random_network


@pytest.fixture(params=range(25))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def network(rng):
    count = rng.integers(1, 7)
    return random_network(Tree.random(count, 4, rng), rng.integers(1, 5, count), rng)


def unfolding(dense, leaves):
    moved = np.moveaxis(dense, leaves, range(len(leaves)))
    return moved.reshape(np.prod(moved.shape[: len(leaves)]), -1)


def test_dense_tensor_of_a_known_tree():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(2, 3)), rng.normal(size=(4, 2)), rng.normal(size=(5, 2))
    pair, root = rng.normal(size=(3, 2, 4)), rng.normal(size=(4, 2, 1))
    network = Network(Tree(((2, 0), 1)), (a, b, pair, c, root))
    assert_allclose(network.dense(), np.einsum("za,xb,abp,yc,pco->xyz", a, b, pair, c, root))


def test_orthogonalising_keeps_the_tensor_and_moves_its_norm_to_the_centre(network, rng):
    centre = rng.choice(sorted(set(range(len(network.tensors))) - network.bare))
    result = rounding.orthogonalise(network, int(centre))
    assert_allclose(result.dense(), network.dense(), atol=1e-11)
    assert_allclose(np.linalg.norm(result.tensors[centre]), np.linalg.norm(network.dense()))
    assert_allclose(rounding.norm(network), np.linalg.norm(network.dense()))


def test_singular_values_are_those_of_the_unfoldings(network):
    result, spectra = rounding.canonical(network)
    assert_allclose(result.dense(), network.dense(), atol=1e-11)
    for node, values in spectra.items():
        expected = np.linalg.svd(unfolding(network.dense(), network.tree.nodes[node]))[1]
        assert_allclose(values[: len(expected)], expected[: len(values)], atol=1e-10)


@pytest.mark.parametrize("tol", [1e-13, 0.05, 0.5])
def test_truncation_keeps_its_tolerance_with_admissible_ranks(network, tol):
    result = rounding.truncate(network, tol)
    assert np.linalg.norm(result.dense() - network.dense()) <= tol * rounding.norm(network)
    assert all(max(shape) ** 2 <= np.prod(shape) for shape in result.shapes if len(shape) > 2)


def test_sum_matches_dense_and_rounds_back(network, rng):
    other = random_network(network.tree, network.sizes, rng)
    assert_allclose(add(network, other).dense(), network.dense() + other.dense(), atol=1e-11)
    doubled = rounding.truncate(add(network, network), 1e-12)
    assert doubled.ranks == rounding.truncate(network, 1e-12).ranks


def test_a_train_deeper_than_the_recursion_limit():
    network = Network.from_cores([np.full((1, 2, 1), 0.5**0.5)] * 1500)
    assert_allclose(rounding.norm(rounding.truncate(add(network, network), 1e-12)), 2)


def test_an_svd_that_does_not_converge_is_done_again(monkeypatch):
    monkeypatch.setattr(factors.lapack, "dgesdd", lambda *_, **__: (None, None, None, 1))
    assert_allclose(factors.singular_basis(np.diag([3.0, 2.0])[None])[0], [3, 2])


@pytest.mark.parametrize(
    ("nested", "message"),
    [(((0, 1), 1), "once"), ((0, 2), "once"), ((0, (1,)), "two or more"), ((0, "a"), "whole")],
)
def test_bad_trees_are_named(nested, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Tree(nested)


def test_named_trees():
    assert Tree.linear(4).nested == (((0, 1), 2), 3)
    assert Tree.balanced(5).nested == (((0, 1), 2), (3, 4))
    assert Tree.trivial(3) == Tree([0, 1, 2])
    assert Tree.trivial(1).nodes == ((0,),)
