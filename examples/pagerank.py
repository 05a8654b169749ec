"""Rank the pages of a random web by power iteration."""

import numpy as np
import scipy.sparse as sp

import fibril as fb

pages, damping = 800, 0.85
links = sp.random_array((pages, pages), density=0.004, format="csr", rng=0) != 0
degree = fb.compute("d(i) = L(i,j)", L=links, format="dense")

# A page shares its rank among its links, or among all pages if it has none.
# L(i,j) is summed over i, a transposed product, with no transpose to write.
rank = np.full(pages, 1 / pages)
step = fb.compile(
    """
    stranded = sum(i, where(d(i) == 0, r(i), 0))
    share(i) = where(d(i) == 0, 0, r(i) / d(i))
    next(j) = damping * L(i,j) * share(i) + (damping * stranded + 1 - damping) / size(L,0)
    change = sum(j, abs(next(j) - r(j)))
    """,
    L=links,
    d=degree,
    r=rank,
    damping=damping,
    constant=["L", "d"],
    outputs=("next", "change"),
)
for _ in range(500):
    rank, change = step(r=rank)
    if float(change) < 1e-13:
        break

# The ranks are also the normalised solution of a linear system.
walk = links.toarray() / np.maximum(links.sum(axis=1), 1)[:, None]
expected = np.linalg.solve(np.eye(pages) - damping * walk.T, np.ones(pages))
np.testing.assert_allclose(rank, expected / expected.sum(), rtol=1e-8)
print(f"page {np.argmax(rank)} ranks first of {pages}")
