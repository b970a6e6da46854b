"""Fourier transforms and convolutions, against NumPy, quadrature and closed forms."""

import numpy as np
import pytest
from numpy import exp, pi

import qtt
from qtt.spaces.bases import gauss_rule
from tests.test_calculus import ALIGNED, HIGH, KINDS, LOW, W, X, assert_near, on_grid
from tests.test_complex import complex_function, waves
from tests.test_compression import on_grid as at_points
from tests.test_compression import relative_error


@pytest.mark.parametrize("shape", [(1,), (2,), (256,), (100,), (16, 32), (8, 1, 4), (12, 16)])
@pytest.mark.parametrize(("endpoint", "digits"), [(True, "grouped"), (False, "interleaved")])
@pytest.mark.parametrize("tol", [1e-2, 1e-12])
def test_dft_is_numpys(shape, endpoint, digits, tol):
    values = np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]
    domains = [(-0.3, 1.7)] * len(shape)
    f = qtt.compress(values, 0, domain=domains, endpoint=endpoint, digits=digits)
    for found, expected in [
        (f.dft(tol), np.fft.fftn(values)),
        (f.dft(tol, inverse=True, over=0), np.fft.ifft(values, axis=0)),
    ]:
        assert relative_error(at_points(found, shape, domains, endpoint), expected) <= tol


def test_dft_at_level_30_inverts_and_keeps_the_norm():
    f = waves(4, np.random.default_rng(0), 30)
    spectrum = f.dft(1e-10)
    assert spectrum.norm() == pytest.approx(2**15 * f.norm(), 1e-10)
    assert (spectrum.dft(1e-10, inverse=True) - f).norm() < 2e-10 * f.norm()
    with pytest.raises(ValueError, match="fourier"):
        qtt.interpolate(exp).dft()


@pytest.mark.parametrize("kind", KINDS)
def test_dft_samples_any_function_at_a_level(kind):
    f = complex_function([KINDS[kind]("u")], np.random.default_rng(0))
    low, high = f.variables[0].domain
    edges, step = np.linspace(low, high, 64, endpoint=False, retstep=True)
    assert relative_error(f.dft(level=6)(edges + step / 2), np.fft.fft(f(edges + 1e-13))) < 1e-9


def test_dft_takes_a_level_for_each_variable():
    f = qtt.interpolate(lambda x, y: np.sqrt(x + 1) * np.cos(x * y), [(0, 2), (-1, 3)], 1e-12)
    x, y = np.meshgrid(np.arange(8) / 4, np.arange(32) / 8 - 1, indexing="ij")
    expected = np.fft.fft2(f(x, y))
    assert relative_error(f.dft(level=[3, 5])(x + 0.1, y + 0.05), expected) < 1e-10
    along_y = f.dft(over=1, level=5)(x, y + 0.05)
    assert relative_error(along_y, np.fft.fft(f(x, y))) < 1e-10


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("band", "inverse"), [((-2, 2), False), ((0.7, 1.9), True)])
def test_fourier_is_the_integral(kind, band, inverse):
    rng = np.random.default_rng(0)
    f, k = complex_function([KINDS[kind]("u")], rng, 1 + inverse), np.linspace(*band, 30)
    kernel = W * exp((2j if inverse else -2j) * pi * np.outer(k, X))
    assert_near(f.fourier(band, inverse=inverse)(k), kernel @ f(X))


@pytest.mark.parametrize("seed", range(3))
def test_fourier_in_two_variables(seed):
    rng, k = np.random.default_rng(seed), np.linspace(-1, 1.5, 9)
    f = complex_function([KINDS["padded"]("u"), KINDS["staircase"]("v")], rng)
    kernel = W * exp(-2j * pi * np.outer(k, X))
    assert_near(f.fourier((-1, 1.5))(k[:, None], k), kernel @ on_grid(f) @ kernel.T)
    assert_near(f.fourier({"v": (-1, 2)}, over="v")(X[:, None], k), on_grid(f) @ kernel.T)


def test_a_fast_packet_far_from_the_origin():
    f = qtt.interpolate(lambda x: exp(-pi * (x - 100) ** 2) * np.cos(2e3 * pi * x), (94, 107), 1e-9)
    k = np.linspace(997, 1003, 50)
    expected = exp(-pi * (k - 1000) ** 2 - 200j * pi * k) / 2
    for spectrum in (f.fourier(), f.fourier((990, 1010))):
        assert_near(spectrum(k), expected, 1e-8)
    x = np.linspace(98, 102, 50)
    assert_near(f.fourier().fourier((94, 107), inverse=True)(x), f(x), 1e-8)


def convolved(f, g, x):
    """By Gauss's rule between all edges of cells."""
    (a, b), (c, d), (nodes, weights) = f.domain, g.domain, gauss_rule(12)
    own, others = (
        np.r_[
            np.linspace(*h.domain, 145),
            np.linspace(*axis.grid.domain, min(axis.grid.count, 999) + 1),
        ]
        for h in (f, g)
        for axis in h.space.axes
    )
    edges = np.unique(np.r_[own, x - others].clip(max(a, x - d), min(b, x - c)))
    t = edges[:-1, None] + np.diff(edges)[:, None] * nodes
    return np.diff(edges) @ (f(t, outside="clip") * g(x - t, outside="clip")) @ weights


@pytest.mark.parametrize("seed", range(9))
def test_convolution_is_the_integral(seed):
    rng = np.random.default_rng(seed)
    f = complex_function([KINDS[[*KINDS][seed]]("u")], rng)
    g = complex_function([KINDS[rng.choice(ALIGNED[:6])]("u")], rng)
    g = g.scale([1, 0.25, 0.7][seed % 3]).shift(0.4 * (seed % 2))
    h = f.convolve(g)
    assert h.domain == pytest.approx(np.add(f.domain, g.domain))
    x = rng.uniform(*h.domain, 8)
    assert_near(h(x), [convolved(f, g, each) for each in x], 1e-9)
    x = rng.uniform(LOW, HIGH, 8)
    folded = np.nansum(h(x + 3 * np.arange(-2, 3)[:, None], outside="nan"), axis=0)
    assert_near(f.convolve(g, periodic=True)(x), folded, 1e-9)


@pytest.mark.parametrize("digits", ["grouped", "interleaved"])
def test_images_convolve_as_in_scipy(digits):
    from scipy.signal import convolve2d

    rng = np.random.default_rng(0)
    image, mask = rng.normal(size=(8, 11)), rng.normal(size=(3, 4))
    f, g = (
        qtt.compress(a, 0, domain=[(0, n) for n in a.shape], endpoint=False, digits=digits)
        for a in (image, mask)
    )
    assert_near(f.convolve(g)(np.arange(1, 11)[:, None], np.arange(1, 15)), convolve2d(image, mask))


def test_periodic_convolution_is_the_product_of_spectra():
    a, b = np.random.default_rng(0).normal(size=(2, 64))
    f, g = (qtt.compress(each, 0, endpoint=False) for each in (a, b))
    expected = np.fft.ifft(np.fft.fft(a) * np.fft.fft(b)) / 64
    assert_near(f.convolve(g, periodic=True)(np.arange(1, 65) / 64), expected)


def test_a_narrow_kernel_on_a_default_grid():
    x = np.linspace(0, 3, 5000)
    f = qtt.compress(np.sin(5 * x), 1e-12, domain=(0, 3), degree=5)
    g = qtt.interpolate(lambda t: 100 * exp(-pi * (100 * t) ** 2), (-0.05, 0.05))
    x = x[100:-100]
    assert_near(f.convolve(g)(x), np.sin(5 * x) * exp(-25e-4 / (4 * pi)), 1e-9)


def test_transforms_refuse_what_has_no_meaning():
    a, b = (qtt.interpolate(exp, {name: (0, 1)}) for name in "st")
    with pytest.raises(ValueError, match="same variables"):
        a.convolve(b)
    with pytest.raises(ValueError, match="cannot resolve"):
        a.fourier((0, 1e18))
    with pytest.raises(ValueError, match="band must be"):
        a.fourier(3)
