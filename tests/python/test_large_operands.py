"""Varied programs at sizes that bring in threads, workspaces and repacking."""

import random

import numpy as np
import pytest
from checks import MATRIX_FORMATS, assert_equal, presets, whole

import fibril as fb

N = 403
ARRAYS = {
    "A": whole(N, N, density=0.2),
    "B": whole(N, N, density=0.02),
    "U": whole(N, 21, density=0.9),
    "T": whole(N, 21, 33, density=0.15),
    "x": whole(N, density=0.5),
}
ARRAYS["B"][:2], ARRAYS["B"][:, 9], ARRAYS["A"][100:200] = 1, 2, 0  # skewed and empty fibers
A, B, U, T, x = ARRAYS.values()
PROGRAMS = {
    "y(i) = x(i) - A(i,j) * x(j) + B(j,i) * x(j)": lambda: x - A @ x + x @ B,
    "y(j) = max(i, A(i,j) * x(i) - 1)": lambda: (A * x[:, None] - 1).max(0),
    "y(i) = A(i,j) * B(j,k) * x(k)": lambda: A @ (B @ x),
    "t = A(i,j) * B(j,k) * A(k,i)": lambda: np.trace(A @ B @ A),
    "X(i,j) = A(i,j) - B(j,i) + A(j,i) * B(i,j)": lambda: A - B.T + A.T * B,
    "X(i,k) = B(j,i) * A(j,k) + B(i,k)": lambda: B.T @ A + B,
    "X(i,k) = B(i,k) * A(i,j) * A(k,j)": lambda: B * (A @ A.T),
    "X(i,k) = relu(sum(j, B(i,j) * B(j,k)) - 1)": lambda: np.maximum(B @ B - 1, 0),
    "X(i,j) = where(A(i,j) > 0, B(i,j), x(j))": lambda: np.where(A > 0, B, x),
    "X(i,j) = A(i+1,j) - B(i+1,j+2) + A(i,j+2)": lambda: A[1:, :-2] - B[1:, 2:] + A[:-1, 2:],
    "X(i,j) = A(2*i,3*j+1) + B(2*i,3*j+1)": lambda: (A + B)[::2, 1::3],
    "Y(j,k) = A(i,j) * U(i,k) + U(j,k)": lambda: A.T @ U + U,
    "Y(i,k) = B(i,j) * U(i,l) * U(j,l) * U(j,k)": lambda: (B * (U @ U.T)) @ U,
    "Y(l,k) = T(i,k,l) * U(i,k) * x(i)": lambda: np.einsum("ikl,ik,i->lk", T, U, x),
    "Z(l,i,k) = B(i,j) * T(j,k,l)": lambda: np.tensordot(B, T, 1).transpose(2, 0, 1),
}


@pytest.mark.parametrize("draws", [3, pytest.param(40, marks=pytest.mark.full)])
@pytest.mark.parametrize("program", PROGRAMS)
def test_in_random_formats(program, draws, threads):
    expected = PROGRAMS[program]()
    rng = random.Random(f"{program} {threads}")
    names = [name for name in ARRAYS if f"{name}(" in program]
    choices = {1: ["d", "s"], 2: [*MATRIX_FORMATS, "sd"], 3: ["dss", "csf", "coo", "ssd:2,0,1"]}
    for _ in range(draws):
        formats = {name: rng.choice(choices[ARRAYS[name].ndim]) for name in names}
        dtype = rng.choice(["float32", "float64", "int32", "int64"])
        options = {
            "format": rng.choice([None, *presets(np.ndim(expected))]),
            "constant": [name for name in names if rng.random() < 0.5],
        }
        operands = {name: fb.tensor(ARRAYS[name], formats[name], dtype) for name in names}
        result = fb.compile(program, **operands, **options)()
        assert_equal(result, expected, f"{formats} {dtype} {options}")


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("shape", [(2_500_001,), (2001, 1251), (40_000, 64)])
def test_a_result_that_is_stored_past_the_caches(shape, shift, threads):
    x = np.arange(np.prod(shape), dtype=np.float64).reshape(shape)
    out = np.empty(x.size + shift)[shift:].reshape(shape)
    indices = "i" if len(shape) == 1 else "i,j"
    fb.compute(f"y({indices}) = 2 * x({indices}) + 1", x=x, out=out)
    np.testing.assert_array_equal(out, 2 * x + 1)
