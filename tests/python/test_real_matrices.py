"""The main sparse kernels on real matrices, against SciPy."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from checks import assert_close, assert_equal, whole

import fibril as fb


@pytest.fixture(scope="module", params=["bayer10", "bcsstk16", "lp_ken_18"])
def path(request, data_folder):
    return data_folder / "data" / "matrices" / f"{request.param}.mtx.gz"


@pytest.fixture(scope="module")
def matrix(path):
    """The real pattern with whole values, so that results are exact."""
    matrix = sp.csr_array(scipy.io.mmread(path), dtype=np.float32)
    matrix.data = whole(matrix.nnz, dtype=np.float32)
    return matrix


def dense(rows, columns):
    return np.random.default_rng(rows).integers(-4, 5, (rows, columns), np.int8).astype(np.float32)


def assert_same_matrix(result, expected):
    actual = result.to_scipy()
    assert actual.has_canonical_format
    assert (actual != expected).nnz == 0


def test_spmv_from_the_file(path):
    expected = sp.csr_array(scipy.io.mmread(path), dtype=np.float64)
    x = whole(expected.shape[1])
    scale = abs(expected) @ abs(x) + 1e-300
    result = fb.compute("y(i) = A(i,j) * x(j) / s(i)", A=fb.read(path), x=x, s=scale)
    assert_close(result, expected @ x / scale)


@pytest.mark.parametrize("constant", [[], ["A"]], ids=["plain", "constant"])
def test_spmv_both_ways(matrix, threads, constant):
    x, z = whole(matrix.shape[1]), whole(matrix.shape[0])
    assert_equal(fb.compile("y(i) = A(i,j) * x(j)", A=matrix, x=x, constant=constant)(), matrix @ x)
    assert_equal(fb.compile("y(j) = A(i,j) * z(i)", A=matrix, z=z, constant=constant)(), z @ matrix)


@pytest.mark.parametrize("columns", [1, 8, 17, 64, 300])
def test_spmm(matrix, threads, columns):
    B = dense(matrix.shape[1], columns)
    assert np.array_equal(fb.compute("C(i,k) = A(i,j) * B(j,k)", A=matrix, B=B), matrix @ B)


def test_sddmm(matrix, threads):
    U, V = dense(matrix.shape[0], 64), dense(matrix.shape[1], 64)[::-1].copy()
    expected = matrix.tocoo()
    expected.data = expected.data * np.einsum("ek,ek->e", U[expected.row], V[expected.col])
    result = fb.compute("X(i,j) = S(i,j) * U(i,k) * V(j,k)", S=matrix, U=U, V=V)
    assert result.nnz == matrix.nnz
    assert_same_matrix(result, expected)


def test_spgemm(matrix, threads):
    other = matrix if matrix.shape[0] == matrix.shape[1] else matrix.T
    assert_same_matrix(fb.compute("C(i,k) = A(i,j) * B(j,k)", A=matrix, B=other), matrix @ other)
