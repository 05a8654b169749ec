import numpy as np
import pytest
import scipy.sparse as sp

import fibril as fb
from fibril import scan


def whole(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def normal(*shape, seed=0, dtype=np.float64):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * generator.normal(size=shape)
    return values.astype(dtype)


def recur(a, b, axis=0, initial=0):
    a, b = (np.moveaxis(x, axis, 0) for x in np.broadcast_arrays(a, b))
    steps = [initial]
    with np.errstate(all="ignore"):
        for factor, term in zip(a, b, strict=True):
            steps.append(factor * steps[-1] + term)
    return np.moveaxis(np.array(steps[1:]), 0, axis)


@pytest.fixture(params=[1, 3])
def threads(request):
    before = fb.get_num_threads()
    fb.set_num_threads(request.param)
    yield
    fb.set_num_threads(before)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((5_000_003,), 0),
        ((3, 70_001), -1),
        ((70_001, 3), 0),
        ((300, 9000), 0),
        ((7, 300, 5, 37), 1),
    ],
)
def test_cumsum_of_large_arrays(shape, axis):
    x = whole(*shape)
    np.testing.assert_array_equal(scan.cumsum(x, axis), np.cumsum(x, axis))
    expected = np.flip(np.cumsum(np.flip(x, axis), axis), axis) - x
    scan.cumsum(x, axis, exclusive=True, reverse=True, out=x)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        (bool, np.int64),
        (np.uint8, np.int64),
        (np.int16, np.int64),
        (np.uint64, np.uint64),
        (np.float16, np.float32),
        (np.complex128, np.complex128),
    ],
)
def test_types_are_those_of_sums(dtype, result):
    x = whole(5000, dtype=np.int8).astype(dtype)
    got = np.asarray(scan.cumsum(x))
    assert got.dtype == result
    np.testing.assert_array_equal(got, np.cumsum(x, dtype=result))


def test_a_wider_out_widens_the_sum():
    x, out = np.full(40, 2**30, np.int32), np.empty(40, np.int64)
    scan.cumsum(x, out=out)
    assert out[-1] == 40 * 2**30


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32])
def test_running_extremes(dtype):
    x = np.abs(normal(50, 67) * 30).astype(np.uint8).astype(dtype)
    for axis in (0, 1):
        np.testing.assert_array_equal(
            scan.cummax(x, axis), np.maximum.accumulate(x, axis), strict=False
        )
        np.testing.assert_array_equal(scan.cummin(x, axis), np.minimum.accumulate(x, axis))
    assert scan.cummax(x, 0).dtype == dtype


def test_a_product_whose_neighbours_leave_the_range():
    x = np.tile(np.float32([1e30, 1e-30, 1e-30, 1e30]), 16)
    np.testing.assert_allclose(scan.cumprod(x), np.cumprod(x), rtol=1e-5)


@pytest.mark.usefixtures("threads")
def test_sums_of_nonnegative_numbers_never_decrease():
    x = np.exp(8 * normal(1_000_000, dtype=np.float32))
    assert (np.diff(np.asarray(scan.cumsum(x))) >= 0).all()


def test_the_bits_do_not_depend_on_alignment():
    x = normal(5_000_000, dtype=np.float32)
    room = np.empty(x.size + 4, np.float32)
    results = [np.array(scan.cumsum(x, out=room[start : start + x.size])) for start in (0, 1)]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_segments(exclusive, reverse):
    x = whole(100, 5)
    starts = np.isin(np.arange(100), [1, 2, 40, 99])
    order = slice(None, None, -1 if reverse else 1)
    pieces = [np.cumsum(piece[order], 0)[order] for piece in np.split(x, np.flatnonzero(starts))]
    expected = np.concatenate(pieces) - (x if exclusive else 0)
    np.testing.assert_array_equal(scan.cumsum(x, 0, exclusive, reverse, starts), expected)
    flags = np.tile(starts, (5, 1))
    np.testing.assert_array_equal(scan.cumsum(x.T.copy(), 1, exclusive, reverse, flags), expected.T)
    scan.cumsum(x, 0, exclusive, reverse, starts, out=x)
    np.testing.assert_array_equal(x, expected)


def test_out_may_overlap():
    room = whole(1001)
    expected = np.cumsum(room[:-1])
    scan.cumsum(room[:-1], out=room[1:])
    np.testing.assert_array_equal(room[1:], expected)


def test_empty_and_sparse_inputs():
    assert scan.cumsum(np.empty(0)).shape == (0,)
    assert scan.cumsum(np.empty((3, 0)), 1, reverse=True, segments=np.empty(0, bool)).shape == (
        3,
        0,
    )
    assert scan.linear(0.5, np.empty((0, 4)), 0).shape == (0, 4)
    np.testing.assert_array_equal(scan.cumsum(sp.eye_array(3, format="csr"), 0), np.tri(3))


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(70_000,), (30_000, 3), (300, 700)])
def test_linear(shape, dtype):
    a = normal(*shape, dtype=dtype)
    a, b = a / (0.05 + np.abs(a)), normal(*shape, seed=1, dtype=dtype)
    initial = normal(*shape[1:], seed=2, dtype=dtype)
    got = np.asarray(scan.linear(a, b, 0, initial))
    assert got.dtype == dtype
    np.testing.assert_allclose(got, recur(a, b, 0, initial), atol=200 * np.finfo(dtype).eps)


def test_linear_broadcasts_and_takes_weak_numbers():
    b = whole(4, 30, dtype=np.float16)
    got = np.asarray(scan.linear(0.5, b, -1, initial=1))
    assert got.dtype == np.float16
    np.testing.assert_allclose(got, recur(0.5, b.astype(float), 1, np.ones(4)), rtol=1e-3)
    np.testing.assert_array_equal(
        scan.linear([[2], [3]], np.ones(4, int), 1), [[1, 3, 7, 15], [1, 4, 13, 40]]
    )


@pytest.mark.usefixtures("threads")
def test_factors_whose_product_overflows_do_not_spoil_a_zero_state():
    a, b = np.full(200_000, 1e20, np.float32), np.zeros(200_000, np.float32)
    b[-3] = 1
    np.testing.assert_array_equal(scan.linear(a, b), [0] * 199_997 + [1, np.float32(1e20), np.inf])


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    ("a_shape", "initial_shape"), [((3, 9, 2), (3, 2)), ((2,), (2,)), ((9, 1), ()), ((), (3, 1, 2))]
)
def test_gradients_match_differences(a_shape, initial_shape, dtype):
    inputs = [
        0.7 * normal(*shape, seed=n, dtype=dtype)
        for n, shape in enumerate([a_shape, (3, 9, 2), initial_shape])
    ]
    weights = normal(3, 9, 2, seed=5, dtype=dtype)

    def loss(a, b, initial):
        return np.vdot(weights, np.asarray(scan.linear(a, b, 1, initial))).real

    h = scan.linear(inputs[0], inputs[1], 1, inputs[2])
    for place, gradient in enumerate(scan.linear_backward(inputs[0], h, weights, 1, inputs[2])):
        assert gradient.shape == inputs[place].shape
        step = 1e-6 * normal(*gradient.shape, seed=9, dtype=dtype)
        up, down = (
            [x + sign * step if n == place else x for n, x in enumerate(inputs)] for sign in (1, -1)
        )
        assert np.vdot(gradient, step).real == pytest.approx(
            (loss(*up) - loss(*down)) / 2, rel=1e-6
        )


@pytest.mark.parametrize("a_shape", [(2, 3, 20, 5, 5), (3, 1, 5, 5), (5, 5)])
def test_linear_matrix(a_shape):
    a, b, state = normal(*a_shape) / 3, normal(2, 3, 20, 5, seed=1), normal(2, 3, 5, seed=2)
    got = np.asarray(scan.linear_matrix(a, b, state))
    for t in range(20):
        state = (
            np.einsum("...ij,...j->...i", np.broadcast_to(a, (2, 3, 20, 5, 5))[:, :, t], state)
            + b[:, :, t]
        )
        np.testing.assert_allclose(got[:, :, t], state, atol=1e-10)


X = np.ones((3, 4))


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: scan.cumsum(X), ValueError, "which axis"),
        (lambda: scan.cumsum(X, 2), ValueError, "no axis 2"),
        (lambda: scan.cumsum(X, "rows"), TypeError, "axis must be"),
        (lambda: scan.cumsum(1.0), ValueError, "scalar"),
        (lambda: scan.cumsum(X, 0, segments=np.ones(3)), TypeError, "must be bool"),
        (lambda: scan.cumsum(X, 0, segments=np.ones(4, bool)), ValueError, "segments has 4"),
        (lambda: scan.cumsum(X, 0, out=np.empty((4, 3))), ValueError, "out is 4 x 3"),
        (lambda: scan.cumsum(X, 0, out=np.empty((3, 4), int)), TypeError, "cannot hold"),
        (lambda: scan.cummax(X + 1j, 0), TypeError, "no order"),
        (lambda: scan.linear(X, X.T, 0), ValueError, "3 x 4 and b is 4 x 3"),
        (lambda: scan.linear(X, X, 0, np.ones(3)), ValueError, "initial is 3"),
        (lambda: scan.linear_matrix(X, X), ValueError, "must be"),
    ],
)
def test_refusals(call, kind, words):
    with pytest.raises(kind, match=words) as caught:
        call()
    assert isinstance(caught.value, fb.Error)
