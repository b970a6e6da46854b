import numpy as np
import pytest
from networks import random_network
from numpy.testing import assert_allclose

from qtt import Tree
from qtt.network import algebra, rounding
from qtt.network.network import Network
from qtt.network.operators import operate
from qtt.network.regraft import regraft
from qtt.network.surgery import without


@pytest.fixture(params=range(25))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def network(rng):
    count = rng.integers(2, 8)
    return random_network(Tree.random(count, 4, rng), rng.integers(1, 5, count), rng)


def assert_holds(network, dense):
    network.check()
    assert_allclose(network.dense(), dense, atol=1e-12 * np.abs(dense).max())


def test_product_and_inner_product(network, rng):
    other = random_network(network.tree, network.sizes, rng)
    product = network.dense() * other.dense()
    assert_holds(algebra.multiply(network, other), product * np.sqrt(product.size))
    assert_allclose(algebra.inner(network, other), product.sum())


def test_regrafting_keeps_the_tensor(network, rng):
    tree = Tree.random(len(network.sizes), 3, rng)
    result = regraft(network, tree)
    assert result.tree == tree
    assert_holds(result, network.dense())


def test_a_long_train_regrafts_without_gaining_rank():
    train = Network.from_cores([np.full((1, 2, 1), 0.5**0.5)] * 200)
    result = regraft(algebra.add(train, train), Tree.balanced(200))
    assert max(result.ranks[node] for node in range(399) if result.tree.children[node]) == 1
    assert_allclose(rounding.norm(result), 2)


def test_contracting_some_leaves(network, rng):
    count, dense = len(network.sizes), network.dense()
    leaves = sorted(rng.choice(count, rng.integers(1, count), replace=False), reverse=True)
    vectors = {leaf: rng.normal(size=network.sizes[leaf]) for leaf in leaves}
    for leaf, vector in vectors.items():
        dense = np.tensordot(dense, vector, (leaf, 0))
    assert_holds(without(network, vectors), dense)


def test_an_operator_on_a_run_of_leaves(network, rng):
    leaves = range(*sorted(rng.choice(len(network.sizes) + 1, 2, replace=False)))[:4]
    ranks = [1, *[2] * (len(leaves) - 1), 1]
    cores = [
        rng.normal(size=(ranks[k], 2, network.sizes[leaf], ranks[k + 1]))
        for k, leaf in enumerate(leaves)
    ]
    dense = network.dense()[..., None]
    for leaf, core in zip(leaves, cores, strict=True):
        dense = np.moveaxis(np.tensordot(dense, core, ([-1, leaf], [0, 2])), -2, leaf)
    assert_holds(operate(network, leaves, cores), dense[..., 0])


def test_a_product_too_large_is_refused():
    wide = Network.from_cores([np.ones((1, 2, 200)), np.ones((200, 2, 200)), np.ones((200, 2, 1))])
    with pytest.raises(ValueError, match="round"):
        algebra.multiply(wide, wide)
