"""Dot-product attention along a graph's edges, with a row softmax that stays sparse."""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

import fibril as fb

rng = np.random.default_rng(0)
nodes, width = 1000, 32
A = sp.csr_array(sp.random_array((nodes, nodes), density=0.01, rng=rng) + sp.eye_array(nodes))
Q, K, V = rng.standard_normal((3, nodes, width))

# E has fill -inf and P has fill 0. Both store an entry only where A does.
weights, output = fb.compute(
    """
    E(i,j) = where(A(i,j) != 0, sum(k, Q(i,k) * K(j,k)) / sqrt(size(Q,1)), -inf)
    peak(i) = max(j, E(i,j))
    P(i,j) = where(A(i,j) != 0, exp(E(i,j) - peak(i)), 0)
    total(i) = P(i,j)
    S(i,j) = P(i,j) / total(i)
    O(i,k) = S(i,j) * V(j,k)
    """,
    A=A,
    Q=Q,
    K=K,
    V=V,
    outputs=("S", "O"),
)

expected = softmax(np.where(A.toarray() != 0, Q @ K.T / np.sqrt(width), -np.inf), axis=1)
np.testing.assert_allclose(weights.to_numpy(), expected, atol=1e-12)
np.testing.assert_allclose(output.to_numpy(), expected @ V, atol=1e-12)
np.testing.assert_equal(weights.nnz, A.nnz)
print(f"attention weights: {weights}")
