"""Convolutions with constant filters, which the planner may compute in Winograd's way."""

import numpy as np
import pytest
from checks import whole

import fibril as fb

SAME = "y(n,p:size(x,1),q:size(x,2),k) = sum(r, s, c, x(n,p+r-1,q+s-1,c) * w(k,r,s,c))"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def direct(x, w, pad=1):
    """In float64, with the channels last."""
    x = np.pad(x.astype(float), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    with np.errstate(invalid="ignore"):
        return np.einsum("npqcrs,krsc->npqk", windows, w.astype(float))


def transformed(program, **operands):
    kernel = fb.compile(program, constant=["w"], **operands)
    assert "Winograd" in kernel.explain()
    return kernel


def assert_near_largest(result, expected):
    assert result.shape == expected.shape
    assert np.abs(np.asarray(result) - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize(
    "sizes", [(1, 16, 16, 32, 32), (3, 13, 18, 37, 70), (7, 6, 6, 96, 80), (1, 45, 7, 24, 130)]
)
def test_sizes_that_fill_no_tile(sizes, threads):
    *image, outputs = sizes
    x, w = normal(*image), normal(outputs, 3, 3, image[-1])
    assert_near_largest(transformed(SAME, x=x, w=w)(), direct(x, w))


def test_other_layouts_and_an_epilogue():
    x, w, b = normal(2, 20, 22, 32), normal(40, 3, 3, 32), normal(40)
    skip = normal(2, 40, 18, 20)
    kernel = transformed(
        "y(n,k,p:18,q:20) = relu(sum(c, r, s, w(k,c,r,s) * x(n,c,p+r,q+s)) + b(k) + z(n,k,p,q))",
        x=x.transpose(0, 3, 1, 2).copy(),
        w=w.transpose(0, 3, 1, 2).copy(),
        b=b,
        z=skip,
    )
    expected = (direct(x, w, 0) + b).transpose(0, 3, 1, 2) + skip
    assert_near_largest(kernel(), np.maximum(expected, 0))


def test_one_image_under_a_reversed_filter():
    x, w = normal(1, 17, 19, 32), normal(32, 3, 3, 32)
    kernel = transformed("y(p:17,q:19,k) = x(p-r+1,q+s-1,c) * w(k,r,s,c)", x=x[0], w=w)
    assert_near_largest(kernel(), direct(x, w[:, ::-1])[0])


@pytest.mark.parametrize("special", [np.nan, np.inf, 3e38])
def test_an_unusual_pixel_reaches_only_its_windows(special, threads):
    x, w = normal(2, 16, 16, 32), normal(32, 3, 3, 32) / 16
    kernel = transformed(SAME, x=x, w=w)
    spoilt = x.copy()
    spoilt[1, 6, 9, 5] = special
    np.testing.assert_allclose(kernel(x=spoilt), direct(spoilt, w), rtol=1e-4, atol=1e-4)
    assert_near_largest(kernel(x=x), direct(x, w))


@pytest.mark.parametrize("level", [1, 30, 1000, 30_000])
def test_edge_detectors_on_a_bright_image(level):
    """The sums are small beside their terms, which the transforms would round away."""
    x, w = whole(1, 18, 18, 32, dtype=np.float32) + level, whole(32, 3, 3, 32, dtype=np.float32)
    w[:, 1, 1] -= w.sum((1, 2))
    kernel = transformed("y(n,p:16,q:16,k) = x(n,p+r,q+s,c) * w(k,r,s,c)", x=x, w=w)
    assert_near_largest(kernel(), direct(x, w, 0))


def test_what_keeps_the_direct_sum():
    x, w = whole(1, 16, 16, 32, dtype=np.float32), whole(32, 3, 3, 32, dtype=np.float32)
    for kernel in (
        fb.compile(SAME, x=x, w=w),
        fb.compile(SAME, x=x, w=w, constant=["w"], fuse=True),
        fb.compile(SAME, x=x.astype(float), w=w.astype(float), constant=["w"]),
    ):
        np.testing.assert_array_equal(kernel(), direct(x, w))


def test_threads_change_no_bit():
    x, w = normal(2, 28, 28, 64), normal(128, 3, 3, 64)
    kernel, before, results = transformed(SAME, x=x, w=w), fb.get_num_threads(), []
    for count in 1, 2, 5, before:
        fb.set_num_threads(count)
        results.append(kernel().to_numpy())
        np.testing.assert_array_equal(results[-1], results[0])


def test_a_layer_and_its_gradient():
    x, w, grad = normal(2, 14, 14, 48), normal(64, 3, 3, 48), normal(2, 14, 14, 64)
    first = (0, 3, 1, 2)
    layer = fb.nn.Conv2d(w.transpose(first), padding=1)
    assert_near_largest(layer(x.transpose(first)), direct(x, w).transpose(first))
    assert_near_largest(
        layer.backward(x.transpose(first), grad.transpose(first)).x,
        direct(grad, w[:, ::-1, ::-1].transpose(3, 1, 2, 0)).transpose(first),
    )
