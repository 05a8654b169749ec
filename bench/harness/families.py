"""Generated matrices of the kinds that users have."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from bench.harness import generate


def mesh(side: int, unknowns: int) -> sp.sparray:
    """A cube of nodes, each joined to its 26 neighbours, with a twentieth of them cut out."""
    line = sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side))
    kept = np.flatnonzero(np.random.default_rng(side).random(side**3) > 0.05)
    nodes = sp.kron(sp.kron(line, line), line, format="csr")[kept][:, kept]
    return sp.kron(nodes, np.ones((unknowns, unknowns)))


def circuit(size: int = 100_000) -> sp.sparray:
    """Local wires, a few distant ones, and rails that meet hundreds of nodes."""
    random = np.random.default_rng(1)
    rails = sp.coo_array(
        (np.ones(8000), (random.integers(20, size=8000), random.integers(size, size=8000))),
        (size, size),
    )
    distant = sp.random_array((size, size), density=0.2 / size, rng=random)
    half = generate.banded(size, per_row=2, width=40) + distant + rails
    return half + half.T + sp.eye_array(size)


def power_law(size: int = 50_000, edges: int = 200_000) -> sp.sparray:
    """Its hubs have thousands of neighbours, and lie anywhere."""
    random = np.random.default_rng(2)
    weights = random.permutation(np.arange(1, size + 1) ** -0.7)
    ends = random.choice(size, (2, edges), p=weights / weights.sum())
    half = sp.coo_array((np.ones(edges), tuple(ends)), (size, size))
    return half + half.T


def linear_program(rows: int = 5000, columns: int = 150_000) -> sp.sparray:
    """Each variable is in its own block's constraint, and in two that link the blocks."""
    variables = np.arange(columns)
    links = np.random.default_rng(3).integers(rows // 2, rows, 2 * columns)
    places = np.concatenate([variables * (rows // 2) // columns, links]), np.tile(variables, 3)
    return sp.coo_array((np.ones(3 * columns), places), (rows, columns))


ALL: dict[str, Callable[[], sp.sparray]] = {
    "mesh-1": partial(mesh, 28, 1),
    "mesh-2": partial(mesh, 18, 2),
    "mesh-3": partial(mesh, 14, 3),
    "mesh-6": partial(mesh, 9, 6),
    "circuit": circuit,
    "power-law": power_law,
    "linear-program": linear_program,
}


def scrambled(side: int, unknowns: int) -> sp.sparray:
    """A mesh whose nodes are numbered at random."""
    nodes = mesh(side, 1).tocsr()
    order = np.random.default_rng(4).permutation(nodes.shape[0])
    return sp.kron(nodes[order][:, order], np.ones((unknowns, unknowns)))


#: These are beyond the caches.
LARGE: dict[str, Callable[[], sp.sparray]] = {
    "large-1": partial(mesh, 64, 1),
    "large-3": partial(mesh, 30, 3),
    "scrambled-1": partial(scrambled, 64, 1),
    "scrambled-2": partial(scrambled, 42, 2),
}


def make(name: str) -> sp.csr_array:
    matrix = (ALL | LARGE)[name]().tocoo()
    return generate.with_pattern(*matrix.coords, matrix.shape)
