"""Sums in float32, against float64 NumPy, on long, inexact and extreme data.

Equal terms are the hard case: their rounding errors do not cancel.
"""

import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_equal

import fibril as fb
from fibril import scan

SUMS, PRODUCTS = 1e-5, 1e-4
KINDS = ["equal", "positive", "swamped", "scattered"]


def terms(kind, *shape, seed=0, dtype=np.float32):
    rng = np.random.default_rng([seed, *shape])
    match kind:
        case "equal":
            values = np.full(shape, 0.1 + 0.6 * seed)
        case "positive":
            values = rng.random(shape) + 0.5
        case "swamped":  # Each term is just too small to change the first.
            values = np.full(shape, 5e-8)
            values.flat[:16] = values[0] = values[..., 0] = 1
        case "scattered":
            values = rng.normal(size=shape) * 10.0 ** rng.integers(-12, 12, shape)
    return (values * (1 - 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def exact(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def assert_within(result, expected, magnitudes, bound, note=""):
    actual = result.to_numpy() if isinstance(result, fb.Tensor) else np.asarray(result)
    assert actual.dtype in (np.float32, np.complex64), note
    assert actual.shape == np.shape(expected), note
    assert np.all(np.abs(actual - expected) <= bound * magnitudes), note


def check_einsum(subscripts, arrays, bound, operands=None, **options):
    result = fb.einsum(subscripts, *(operands or arrays), **options)
    wide = [exact(array) for array in arrays]
    expected = np.einsum(subscripts, *wide, optimize=True)
    magnitudes = np.einsum(subscripts, *map(np.abs, wide), optimize=True)
    assert_within(result, expected, magnitudes, bound, f"{subscripts} {options}")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", ["dense", "dd:1,0", "csr", "csc", "coo", "bsr(2,2)"])
def test_every_axis_format_and_loop_order(kind, format, threads):
    for shape in (60_000, 6), (6, 60_000):
        x = terms(kind, *shape)
        tensor = fb.tensor(x, format)
        for kept, order in itertools.product(["", "i", "j"], [None, "ij", "ji"]):
            check_einsum(f"ij->{kept}", [x], SUMS, [tensor], order=order)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.complex64])
def test_other_types_that_are_summed_in_float32(dtype, threads):
    x = terms("equal", 100_000, 20, dtype=dtype)
    for subscripts in "ij->", "ij->j":
        check_einsum(subscripts, [x], SUMS)
        check_einsum(subscripts, [x[::-2, ::3]], SUMS)
        check_einsum(subscripts, [x], SUMS, [fb.tensor(x, "csr")])


def test_sums_past_the_last_whole_number(threads):
    ones = np.broadcast_to(np.float32(1), (30_000_000, 2))
    assert fb.tensor(ones).sum() == pytest.approx(6e7, rel=SUMS)
    image = np.broadcast_to(np.float32(0.7), (3000, 4000, 3))
    mean = fb.compute("m(c) = sum(y, x, I(y,x,c)) / (size(I,0) * size(I,1))", I=image)
    np.testing.assert_allclose(mean.to_numpy(), 0.7, SUMS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_constant_matrix_with_long_rows(kind):
    a, x = terms(kind, 256, 20_000), terms("equal", 20_000, seed=1)
    a[2:, 100:] = 0  # Slices take these rows, and plain loops the others.
    kernel = fb.compile("y(i) = A(i,j) * x(j)", A=sp.csr_array(a), x=x, constant=["A"])
    assert "slices" in kernel.explain()
    assert_within(kernel(), exact(a) @ exact(x), np.abs(exact(a)) @ exact(x), SUMS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("formats", [("csr", "dense"), ("csc", "dense"), ("csr", "csr")])
def test_sparse_products(kind, formats, threads):
    a, b = terms(kind, 3, 40_000), terms("equal", 40_000, 24, seed=1)
    operands = [fb.tensor(a, formats[0]), fb.tensor(b, formats[1])]
    for format, order in itertools.product([None, "dcsr", "sd"], [None, "ijk", "jik"]):
        check_einsum("ij,jk->ik", [a, b], SUMS, operands, format=format, order=order)


@pytest.mark.parametrize("convert", [fb.tensor, lambda matrix: matrix])
def test_one_kernel_for_matrices_with_and_without_a_full_column(convert):
    n = 60_000
    x, rows = terms("equal", n, 16), np.arange(n + 1, dtype=np.int32)
    matrix = sp.csr_array((terms("equal", n, seed=1), rows[:-1].copy(), rows), (n, n))
    kernel = fb.compile("Y(j,k) = A(i,j) * X(i,k)", A=convert(matrix), X=x, order="ijk")
    for columns in rows[:-1] % 1000, 0, rows[:-1]:
        matrix.indices[:] = columns
        expected = matrix.astype(float).T @ exact(x)
        assert_within(kernel(A=convert(matrix)), expected, expected, SUMS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("m", "k", "n"), [(2, 1_500_000, 2), (8, 60_000, 80), (70, 9_001, 70)])
def test_dense_products(kind, m, k, n, threads):
    a, b = terms(kind, m, k), terms("equal", k, n, seed=1)
    for orders in itertools.product("CF", repeat=2):
        check_einsum(
            "ij,jk->ik", [np.asarray(a, order=orders[0]), np.asarray(b, order=orders[1])], PRODUCTS
        )


@pytest.mark.parametrize("kind", KINDS)
def test_every_other_way_to_the_microkernel(kind):
    a, b = terms(kind, 16, 48_000), terms("equal", 48_000, 16, seed=1)
    expected, magnitudes = exact(a) @ exact(b), np.abs(exact(a)) @ exact(b)
    product = "C(i,k) = A(i,j) * B(j,k)"
    ones = fb.tensor(np.ones((16, 16), np.float32), "bsr(8,8)")
    kernels = [
        fb.compile(product, A=a, B=b, constant=["B"]),
        fb.compile(product, A=fb.tensor(a, "bsr(8,8)"), B=b),
        fb.compile("C(i,k) = S(i,k) * A(i,j) * B(j,k)", S=ones, A=a, B=b),
    ]
    assert all("BRGEMM" in kernel.explain() for kernel in kernels)
    batch = fb.brgemm(a.reshape(16, -1, 8).transpose(1, 0, 2), b.reshape(-1, 8, 16))
    for result in *(kernel() for kernel in kernels), batch, fb.brgemm([a], [b]):
        assert_within(result, expected, magnitudes, PRODUCTS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(3_000_001,), (100_003, 3), (5_003, 300), (2, 200_001)])
def test_running_sums(kind, shape, threads):
    x, axis = terms(kind, *shape), int(np.argmax(shape))
    expected, magnitudes = exact(x).cumsum(axis), np.abs(exact(x)).cumsum(axis)
    at = ",".join("t" if own == axis else "c" for own in range(x.ndim))
    for result in (
        scan.cumsum(x, axis),
        fb.compute(f"y({at}) = cumsum(t, x({at}))", x=x),
        fb.compute(f"y({at}) = y({at.replace('t', 't-1')}) + x({at})", x=x),
    ):
        assert_within(result, expected, magnitudes, SUMS)
        if kind != "scattered":
            assert np.all(np.diff(result.to_numpy(), axis=axis) >= 0)
    back = scan.cumsum(np.flip(x, axis), axis, reverse=True, exclusive=True).to_numpy()
    assert_within(np.flip(back, axis), expected - exact(x), magnitudes, SUMS)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(2_000_000,), (150_000, 5), (9_000, 300)])
def test_running_sums_in_segments(dtype, shape, threads):
    x = terms("equal", *shape, dtype=dtype)
    x[:10] = 1e20  # None of it may reach the next segment.
    cuts = [10, shape[0] // 3, shape[0] // 3 + 1]
    starts = np.isin(np.arange(shape[0]), cuts)
    expected = np.concatenate([part.cumsum(0) for part in np.split(exact(x), cuts)])
    assert_within(scan.cumsum(x, 0, segments=starts), expected, np.abs(expected), SUMS)


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
def test_a_special_value_lasts_through_later_blocks(special, threads):
    x = terms("equal", 50_000, 2)
    x[777, 0] = special
    for column in x[:, 0], x[:, 0].copy():
        assert_equal(fb.compute("s = x(i)", x=column), np.float32(special))
        running = scan.cumsum(column).to_numpy()
        assert np.isfinite(running[:777]).all()
        np.testing.assert_array_equal(running[777:], special)
    np.testing.assert_array_equal(scan.cumsum(x, 0).to_numpy()[777:, 0], special)


def test_the_interpreter_too():
    x = terms("equal", 20_000)
    assert_within(fb.interpret("s = x(i)", x=x), exact(x).sum(), exact(x).sum(), SUMS)
    running = exact(x).cumsum()
    assert_within(fb.interpret("s(i) = cumsum(i, x(i))", x=x), running, running, SUMS)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("order", ["ji", "ij"])
def test_the_dataflow_simulator_too(dtype, order):
    x = terms("equal", 30_000, 2, dtype=dtype)
    result = fb.simulate("s(j) = x(i,j)", x=fb.tensor(x, "csr"), order=order).output
    assert_within(result, exact(x).sum(0), np.abs(exact(x)).sum(0), SUMS)
