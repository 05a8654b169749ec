"""Find the distances from one vertex by Bellman-Ford: products in the min-plus semiring."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

import fibril as fb

vertices = 3000
lengths = sp.random_array((vertices, vertices), density=0.0015, format="csr", rng=0)

# A missing edge is infinitely long. It cannot win a minimum, so only the stored edges are visited.
W = fb.tensor(lengths, fill=np.inf)
distance = np.full(vertices, np.inf)
distance[0] = 0
relax = fb.compile(
    """
    e(j) = min(d(j), min(i, d(i) + W(i,j)))
    improved = any(j, e(j) < d(j))
    """,
    W=W,
    d=distance,
    constant=["W"],
    outputs=("e", "improved"),
)

improved = True
while improved:
    _, improved = relax(out=(distance, None))

np.testing.assert_allclose(distance, dijkstra(lengths, indices=0))
reached = distance[np.isfinite(distance)]
print(f"reached {len(reached)} of {vertices} vertices, the farthest at {reached.max():.3f}")
