"""A script of varied kernels, large enough for threads. It checks them, and prints a digest."""

import hashlib

import numpy as np
import scipy.sparse as sp

import fibril as fb


def digest():
    rng = np.random.default_rng(0)
    A = sp.random_array((3000, 3000), density=0.006, format="csr", rng=rng)
    x, X = rng.random(3000), rng.random((3000, 19), np.float32)
    half = rng.normal(size=77).astype(np.float16)
    small = rng.integers(-128, 128, 77, np.int8)
    rows, columns = A.nonzero()
    sampled = A.data * (X[rows] * X[columns]).sum(1)
    peaks = np.tanh(X).max(1) + np.floor(x * 9)
    results = [
        (fb.compile("y(i) = A(i,j) * x(j)", A=A, x=x, constant=["A"])(), A @ x),
        (fb.compute("y(j) = A(i,j) * x(i)", A=A, x=x), x @ A),
        (fb.compute("t = A(i,j) * x(i) * x(j)", A=A, x=x), x @ A @ x),
        (fb.compute("Y(i,k) = A(i,j) * X(j,k)", A=A, X=X), A @ X),
        (fb.compute("S(i,j) = A(i,j) * X(i,k) * X(j,k)", A=A, X=X), sampled),
        (fb.compute("C(i,j) = A(i,j) + A(j,i)", A=A), (A + A.T).data),
        (fb.compute("y(i) = max(k, tanh(X(i,k)) + floor(x(i) * 9))", X=X, x=x), peaks),
        (fb.compute("y(i) = h(i) * h(i) + 1", h=half), half * half + 1),
        (fb.compute("y(i) = float16(x(i))", x=x), x.astype(np.float16)),
        (fb.compute("t = h(i) * b(i)", h=half, b=small), half.astype(float) @ small),
        (fb.compute("t = b(i) * b(i)", b=small), small.astype(int) @ small),
    ]
    hashed = hashlib.sha256()
    for number, (result, expected) in enumerate(results):
        values = result.to_coo()[1]
        np.testing.assert_allclose(values, np.ravel(expected), 1e-5, err_msg=f"result {number}")
        hashed.update(values.tobytes())
    return hashed.hexdigest()


if __name__ == "__main__":
    print(digest())
