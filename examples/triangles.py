"""Count the triangles of an undirected graph, in all and at each vertex."""

import numpy as np
import scipy.sparse as sp

import fibril as fb

edges = sp.random_array((2000, 2000), density=0.005, rng=0)
lower = sp.tril(edges, k=-1, format="csr") != 0
graph = lower + lower.T

# With each edge stored once, each triangle is met once. Sums of bool count in int64.
total = int(fb.compute("t = L(i,j) * L(j,k) * L(i,k)", L=lower))

# A closed walk of three steps goes round each triangle in both directions.
at_vertex = fb.compute("t(i) = sum(j, k, G(i,j) * G(j,k) * G(k,i)) // 2", G=graph)

counts = graph.astype(np.int64)
expected = ((counts @ counts) * counts).sum(axis=1) // 2
np.testing.assert_array_equal(at_vertex.to_numpy(), expected)
np.testing.assert_equal(3 * total, expected.sum())
print(f"{total} triangles among {lower.nnz} edges")
