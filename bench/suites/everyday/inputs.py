"""Seeded inputs of about one number of entries, each made when it is first read."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

import fibril as fb

WIDTH = 64  # Of a row of features.


class Inputs:
    """Lower-case names are vectors. `A`, `B`, `G` and `T` are sparse, and the rest dense."""

    def __init__(self, entries: int) -> None:
        self.entries = entries
        self.side = math.isqrt(entries)
        self.n = entries // 16  # The rows of A, and the nodes of a graph.
        self.groups = min(1000, self.side)
        self._converted: dict[tuple[str, str], Any] = {}

    def _random(self, name: str) -> np.random.Generator:
        return np.random.default_rng(list(name.encode()))

    def _uniform(self, name: str, *shape: int, dtype: type = np.float64) -> np.ndarray:
        return self._random(name).uniform(0.1, 0.9, shape).astype(dtype)

    def _labels(self, name: str, below: int, *shape: int) -> np.ndarray:
        return self._random(name).integers(0, below, shape)

    def _sparse(self, name: str, rows: int, columns: int, count: int) -> sp.csr_array:
        coords = self._labels(name + "r", rows, count), self._labels(name + "c", columns, count)
        narrow = tuple(mode.astype(np.int32) for mode in coords)
        return sp.coo_array((self._uniform(name, count), narrow), (rows, columns)).tocsr()

    def converted(self, library: str, name: str) -> Any:  # noqa: ANN401
        """One input as a library holds it."""
        if (library, name) not in self._converted:
            own = getattr(self, name)
            if library == "torch" and isinstance(own, np.ndarray):
                import torch

                own = torch.from_numpy(own)
            elif library == "graphblas" and sp.issparse(own):
                from bench.peers import graphblas

                own = graphblas.from_scipy(own) if own.ndim == 2 else graphblas.vector(own)
            elif library == "fibril" and sp.issparse(own):
                own = fb.tensor(own, fill=np.inf if name in ("G", "d") else 0, copy=True)
            self._converted[library, name] = own
        return self._converted[library, name]

    @cached_property
    def x(self) -> np.ndarray:
        return self._uniform("x", self.entries)

    @cached_property
    def y(self) -> np.ndarray:
        return self._uniform("y", self.entries)

    @cached_property
    def f(self) -> np.ndarray:
        return self._uniform("f", self.entries, dtype=np.float32)

    @cached_property
    def z(self) -> np.ndarray:
        return self.x + 1j * self.y

    @cached_property
    def g(self) -> np.ndarray:
        """The group of each entry."""
        return self._labels("g", self.groups, self.entries)

    @cached_property
    def h(self) -> np.ndarray:
        return self._labels("h", self.groups, self.entries)

    @cached_property
    def r(self) -> np.ndarray:
        """With `c`, the ends of edges."""
        return self._labels("r", self.n, self.entries)

    @cached_property
    def c(self) -> np.ndarray:
        return self._labels("c", self.n, self.entries)

    @cached_property
    def p(self) -> np.ndarray:
        return self._random("p").permutation(self.n)

    @cached_property
    def v(self) -> np.ndarray:
        """One value for each node."""
        return self._uniform("v", self.n)

    @cached_property
    def X(self) -> np.ndarray:
        return self._uniform("X", self.side, self.side)

    @cached_property
    def u(self) -> np.ndarray:
        """One value for each row or column of `X`."""
        return self._uniform("u", self.side)

    @cached_property
    def K(self) -> np.ndarray:
        return self._uniform("K", math.isqrt(self.side), math.isqrt(self.side))

    @cached_property
    def M(self) -> np.ndarray:
        """Mostly zeros."""
        return np.where(self.X < 0.14, self.X, 0)

    @cached_property
    def F(self) -> np.ndarray:
        """Rows of features."""
        return self._uniform("F", self.entries // WIDTH, WIDTH, dtype=np.float32)

    @cached_property
    def s(self) -> np.ndarray:
        """With `t`, the ends of edges between the rows of `F`."""
        return self._labels("s", len(self.F), 4 * len(self.F))

    @cached_property
    def t(self) -> np.ndarray:
        return self._labels("t", len(self.F), 4 * len(self.F))

    @cached_property
    def w(self) -> np.ndarray:
        return self._uniform("w", 4 * len(self.F), dtype=np.float32)

    @cached_property
    def I(self) -> np.ndarray:  # noqa: E743
        """Bags of rows of `F`."""
        return self._labels("I", len(self.F), len(self.F) // 4, 16)

    @cached_property
    def A(self) -> sp.csr_array:
        return self._sparse("A", self.n, self.n, self.entries)

    @cached_property
    def B(self) -> sp.csr_array:
        return self._sparse("B", self.n, self.n, self.entries)

    @cached_property
    def Z(self) -> sp.csr_array:
        """`A`, half of whose stored entries are 0."""
        return sp.csr_array(
            (self.A.data * (self.A.data > 0.5), self.A.indices, self.A.indptr), self.A.shape
        )

    @cached_property
    def S(self) -> sp.csr_array:
        return self._sparse("S", self.side // 4, self.side // 4, self.side)

    @cached_property
    def G(self) -> sp.csr_array:
        """Lengths of edges. A missing one is infinite."""
        return self.A

    @cached_property
    def d(self) -> sp.coo_array:
        """The distances of a small frontier."""
        return sp.coo_array((self.v[:16], (np.sort(self.p[:16]),)), (self.n,))

    @cached_property
    def T(self) -> sp.csr_array:
        """Documents by terms."""
        return self._sparse("T", self.entries // 100, self.side, self.entries // 2)

    @cached_property
    def m(self) -> np.ndarray:
        """One value for each term."""
        return self._uniform("m", self.side)

    @cached_property
    def l(self) -> np.ndarray:  # noqa: E743
        """The class of each document."""
        return self._labels("l", 20, self.T.shape[0])

    @cached_property
    def C(self) -> np.ndarray:
        """Centres of documents."""
        return self._uniform("C", 16, self.side) / 10

    @cached_property
    def W(self) -> np.ndarray:
        return self._uniform("W", self.T.shape[0], 16)
