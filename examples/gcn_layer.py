"""One graph convolution: relu(D^-1/2 A D^-1/2 X W + b), where A has self-loops."""

import numpy as np
import scipy.sparse as sp

import fibril as fb

rng = np.random.default_rng(0)
nodes, features, hidden = 2000, 300, 16
edges = sp.random_array((nodes, nodes), density=0.002, rng=rng)
A = sp.csr_array((edges + edges.T + sp.eye_array(nodes)) != 0, dtype=np.float32)
X = sp.random_array((nodes, features), density=0.05, format="csr", dtype=np.float32, rng=rng)
W = rng.standard_normal((features, hidden), np.float32)
b = rng.standard_normal(hidden, np.float32)

# The product has five factors. The planner chooses the order in which to contract them.
layer = fb.compile(
    """
    s(i) = 1 / sqrt(sum(j, A(i,j)))
    H(i,h) = relu(sum(j, f, s(i) * A(i,j) * s(j) * X(j,f) * W(f,h)) + b(h))
    """,
    A=A,
    X=X,
    W=W,
    b=b,
    constant=["A"],
)

scale = sp.diags_array(1 / np.sqrt(A.sum(axis=1)))
expected = np.maximum(scale @ A @ scale @ (X @ W) + b, 0)
np.testing.assert_allclose(layer().to_numpy(), expected, atol=1e-4)
print(layer.explain())
