"""Inputs and comparisons that the tests share."""

from contextlib import contextmanager

import numpy as np
import pytest

import fibril as fb

MATRIX_FORMATS = ["dense", "csr", "csc", "dcsr", "dcsc", "coo", "bsr(2,2)", "dia"]


def presets(rank):
    """The distinct preset formats of a rank. For a matrix, csf is dcsr."""
    return {0: ["dense"], 2: MATRIX_FORMATS}.get(rank, ["dense", "coo", "csf"])


def whole(*shape, density=1.0, seed=0, dtype=np.float64):
    """Small whole numbers, on which sums and products are exact in any order."""
    rng = np.random.default_rng([seed, *shape])
    values = rng.choice([-3, -2, -1, 1, 2, 3, 4], shape)
    return np.where(rng.random(shape) < density, values, 0).astype(dtype)


def sparse(array, format="csf", fill=0):
    """A tensor that stores the entries of `array` that differ from `fill`."""
    array = np.asarray(array)
    stored = array != fill
    return fb.from_coo(np.nonzero(stored), array[stored], array.shape, format, fill)


def assert_equal(result, expected, note=""):
    actual = result.to_numpy()
    assert actual.shape == np.shape(expected), note
    np.testing.assert_array_equal(actual, expected, err_msg=note)


def assert_close(result, expected, tolerance=1e-12, note=""):
    actual = result.to_numpy()
    assert actual.shape == np.shape(expected), note
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=note)


def entries(tensor):
    coords, values = tensor.to_coo()
    return dict(zip(map(tuple, coords.T.tolist()), values.tolist(), strict=True))


@contextmanager
def refused(match=None, kind=ValueError):
    with pytest.raises(kind, match=match) as caught:
        yield caught
    assert isinstance(caught.value, fb.Error)
