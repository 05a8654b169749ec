"""Solve a Poisson problem on a square grid by conjugate gradients."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

import fibril as fb

side = 60
line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
A = sp.csr_array(sp.kronsum(line, line))
b = np.random.default_rng(0).normal(size=side * side)

# One whole iteration. A never changes, so Fibril may repack it once.
x, r, p = np.zeros_like(b), b.copy(), b.copy()
step = fb.compile(
    """
    q(i) = A(i,j) * p(j)
    before = r(i) * r(i)
    alpha = before / sum(i, p(i) * q(i))
    x_next(i) = x(i) + alpha * p(i)
    r_next(i) = r(i) - alpha * q(i)
    after = r_next(i) * r_next(i)
    p_next(i) = r_next(i) + after / before * p(i)
    """,
    A=A,
    x=x,
    r=r,
    p=p,
    constant=["A"],
    outputs=("x_next", "r_next", "p_next", "after"),
)

# The kernel reads x, r and p in place, and `out` may overlap them.
iterations, squared_residual = 0, b @ b
while squared_residual > 1e-20 and iterations < len(b):
    squared_residual = float(step(out=(x, r, p, None))[-1])
    iterations += 1

np.testing.assert_allclose(x, spsolve(A, b), atol=1e-8)
print(f"solved for {len(b)} unknowns in {iterations} iterations")
