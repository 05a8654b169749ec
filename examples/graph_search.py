"""Breadth-first search and connected components."""

import itertools

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

import fibril as fb


def levels(graph: fb.Tensor, source: int) -> np.ndarray:
    """The edges on a shortest path to each vertex, or -1. Each step costs the frontier's edges."""
    level = np.full(graph.shape[0], -1, np.int32)
    frontier = fb.from_coo([[source]], [True], level.shape, "s")
    program = "next(j) = any(i, frontier(i) & (A(i,j) != 0) & (level(j) < 0))"
    for depth in itertools.count():
        if not frontier.nnz:
            break
        level[frontier.to_coo()[0][0]] = depth
        frontier = fb.compute(program, frontier=frontier, A=graph, level=level, prune=True)
    return level


def components(graph: fb.Tensor) -> np.ndarray:
    """The least vertex of each one's component, in a symmetric graph. This is FastSV."""
    program = """
        above(i) = parent(parent(i))
        least(i) = min(j, where(A(i,j) != 0, above(j), int32(size(A,0))))
        hooked(parent(i):size(A,0)) min= least(i)
        next(i) = min(min(hooked(i), least(i)), above(i))
        changed = any(i, next(i) != parent(i))
    """
    parent, changed = np.arange(graph.shape[0], dtype=np.int32), True
    while changed:
        parent, changed = fb.compute(program, A=graph, parent=parent, outputs=("next", "changed"))
    return np.asarray(parent)


if __name__ == "__main__":
    half = sp.random_array((5000, 5000), density=0.0002, format="csr", rng=0)
    edges = half + half.T
    count, labels = csgraph.connected_components(edges)
    first = np.unique(labels, return_index=True)[1]
    np.testing.assert_array_equal(components(fb.tensor(edges)), first[labels])

    start = first[np.bincount(labels).argmax()]
    hops = csgraph.shortest_path(edges, unweighted=True, indices=start)
    found = levels(fb.tensor(edges), start)
    np.testing.assert_array_equal(found, np.where(np.isinf(hops), -1, hops))
    print(f"{count} components; the largest is {found.max()} edges deep")
