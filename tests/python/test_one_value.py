"""Every read of a statement sees the same bits, on inexact data and under every plan."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_equal

import fibril as fb

# Each is far larger than its operands, so that the planner would compute it in every reader.
STATEMENTS = [
    "sum(k, (X(i,k) - C(c,k)) ** 2)",
    "X(i,k) * C(c,k)",
    "sum(k, X(i,k) * w(k) * C(c,k)) + u(i) + v(c)",
    "sum(k, l, X(i,k) * M(k,l) * C(c,l))",
    "min(k, X(i,k) + w(k) + C(c,k) + u(i))",
    "sum(k, exp(X(i,k) + 0.3) * C(c,k))",
    "u(i) + v(c) + X(i,0) + C(c,1)",
    "u(i) * v(c) * X(i,0) * C(c,1)",
]
SIZES = {"i": 420, "c": 390}


def operands_of(program, seed, format, dtype):
    rng = np.random.default_rng(seed)
    rows, columns, depth = SIZES["i"], SIZES["c"], int(rng.choice([7, 20, 33]))
    shapes = {"X": (rows, depth), "C": (columns, depth), "M": (depth, depth)}
    shapes |= {"w": (depth,), "u": (rows,), "v": (columns,)}
    arrays = {name: rng.normal(size=shape).astype(dtype) for name, shape in shapes.items()}
    if format == "csr":
        arrays["X"][rng.random((rows, depth)) < 0.4] = 0
    arrays["X"] = fb.tensor(arrays["X"], format)
    arrays["A"] = sp.random_array((rows, columns), density=0.02, format="csr", rng=rng)
    return {name: array for name, array in arrays.items() if re.search(rf"\b{name}\(", program)}


@pytest.mark.parametrize("fuse", [None, True])
@pytest.mark.parametrize("format", ["dense", "dd:1,0", "csr"])
@pytest.mark.parametrize("seed", range(len(STATEMENTS)))
def test_each_extreme_equals_one_of_its_terms(seed, format, fuse, threads):
    program = f"""
        D(i,c) = {STATEMENTS[seed]}
        least(i) = min(c, D(i,c))
        most(c) = max(i, D(i,c))
        masked(i) = max(c, where(A(i,c) != 0, D(i,c), -inf))
        by_row(i) = any(c, D(i,c) == least(i))
        by_column(c) = any(i, D(i,c) == most(c))
        by_mask(i) = any(c, (A(i,c) != 0) & (D(i,c) == masked(i))) | (masked(i) == -inf)
    """
    operands = operands_of(program, seed, format, [np.float32, np.float64][seed % 3 == 2])
    outputs = ["by_row", "by_column", "by_mask"]
    for found in fb.compute(program, **operands, outputs=outputs, fuse=fuse):
        assert found.to_numpy().all()


@pytest.mark.parametrize("fuse", [None, True, False])
def test_the_nearest_centre(fuse, threads):
    X, C = np.random.default_rng(0).random((2, 1000, 50), np.float32)
    program = """
        D(i,c) = sum(k, (X(i,k) - C(c,k)) ** 2)
        m(i) = min(c, D(i,c))
        a(i) = min(c, where(D(i,c) == m(i), index(c), size(C,0)))
    """
    wide = X.astype(float), C.astype(float)
    distances = (wide[1] ** 2).sum(1) - 2 * wide[0] @ wide[1].T
    assert_equal(fb.compute(program, X=X, C=C, fuse=fuse), distances.argmin(1))


def test_a_masked_statement_is_not_stored_whole():
    n = 300_000  # All of S would take 335 GiB.
    Q = np.random.default_rng(0).normal(size=(n, 8)).astype(np.float32)
    A = sp.diags_array([1.0] * 3, offsets=[0, 5, 77], shape=(n, n), format="csr")
    program = """
        S(i,j) = Q(i,k) * Q(j,k)
        m(i) = max(j, where(A(i,j) != 0, S(i,j), -inf))
        wins(i) = sum(j, (A(i,j) != 0) & (S(i,j) == m(i)))
    """
    assert fb.compute(program, Q=Q, A=A).to_numpy().min() == 1
