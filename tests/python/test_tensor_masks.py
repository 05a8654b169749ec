"""Comparisons of tensors, and the masks that they give."""

import operator

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_equal, refused, sparse, whole

import fibril as fb

A, B = whole(6, 8, density=0.4), whole(6, 8, density=0.4, seed=1)
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def assert_mask(mask, expected):
    np.testing.assert_array_equal(np.asarray(mask), expected, strict=True)


@pytest.mark.parametrize("compare", COMPARISONS)
@pytest.mark.parametrize("format", ["dense", "csr"])
def test_comparisons_are_element_wise(compare, format):
    a = np.where(A == 4, np.nan, A)
    tensor = fb.tensor(a, format)
    others = [(0, 0), (B[0], B[0]), (range(8), np.arange(8)), (sparse(B, "csr"), B)]
    for other, plain in [*others, (da.from_array(B, 3), B)]:
        assert_mask(compare(tensor, other), compare(a, plain))
        assert_mask(compare(other, tensor), compare(plain, a))
    assert_mask(compare(tensor, sp.csr_array(B)), compare(a, B))


@pytest.mark.parametrize("compare", [operator.eq, operator.lt, operator.ge])
@pytest.mark.parametrize(
    ("values", "other"),
    [
        (np.array([0, 44, 255], np.uint8), 300),
        (np.array([0, 44, 255], np.uint8), -1),
        (np.array([2**63 - 1, 0]), 2**63),
        (np.array([2**64 - 1, 0], np.uint64), -(10**30)),
        (np.array([2**53 + 1, 2**53]), 2**53 + 1),
        (np.array([2**53 + 1, -1]), np.array([2**53, 2**64 - 1], np.uint64)),
        (np.array([-1, 1], np.int8), np.array([255, 1], np.uint8)),
        (np.array([0.1, 0.2], np.float32), 0.1),
        (np.array([0.1, 0.2], np.float32), np.float64(0.1)),
        (np.array([2, 3]), 2.5),
        (np.array([True, False]), True),
        (np.array([True, False]), 2),
    ],
)
def test_types_compare_as_in_numpy(compare, values, other):
    assert_mask(compare(fb.tensor(values), other), compare(values, other))


@pytest.mark.parametrize("format", MATRIX_FORMATS)
def test_a_mask_indexes_an_array(format):
    tensor, x = fb.tensor(A, format), B.copy()
    x[tensor != 0] = -1
    np.testing.assert_array_equal(x, np.where(A != 0, -1, B))
    np.testing.assert_array_equal(B[tensor == 0], B[A == 0])
    np.testing.assert_array_equal(np.where(tensor > 1, A, B), np.where(A > 1, A, B))


@pytest.mark.parametrize("format", ["dense", "csr"])
def test_masks_combine_and_reduce(format):
    a, b = fb.tensor(A, format), fb.tensor(B, format)
    assert_mask(
        (a > 0) & ~(b < 0) | (a == -1) ^ (B == 1), (A > 0) & ~(B < 0) | (A == -1) ^ (B == 1)
    )
    assert (a == a).all() is np.all(a == A) is np.any(a != b) is np.True_
    assert (a != a).any() is np.all(a == b) is np.False_
    assert_equal((a > 3).any(1), (A > 3).any(1))
    assert_equal((a < 4).all(0, keepdims=True), (A < 4).all(0, keepdims=True))
    assert (a > 0).sum() == (A > 0).sum()


def test_a_sparse_mask_stays_sparse_and_stores_no_fill():
    huge = fb.from_coo([[5, 7], [1, 2]], [2.0, -3.0], (10**9, 10**9), "dcsr")
    assert ((huge > 0).nnz, (huge != huge).nnz, (huge == 0).fill) == (1, 0, True)
    assert (huge > 0).any()
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(sparse(A) > 0)[0] = True
    with refused("sparse", TypeError):
        np.greater(A, 0, out=sparse(A) > 0)


def test_a_scalar_result_compares_as_its_number():
    total = fb.compute("t = x(i)", x=[2, 3])
    assert (total == 5) is (total != 4) is (4 < total) is (total == fb.tensor(5.0)) is np.True_  # noqa: SIM300
    assert total not in (None, "5", 4)


def test_tensors_are_unhashable_and_have_no_truth():
    with pytest.raises(TypeError, match="unhashable"):
        hash(fb.tensor(A))
    with refused(r"any\(\) or all\(\)", TypeError):
        bool(fb.tensor(A) == A)
    with refused("not defined for complex", TypeError):
        fb.tensor([1j]) < 1  # noqa: B015
