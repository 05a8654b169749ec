"""A sparse tensor of any rank in a form that belongs to no contender."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Level(NamedTuple):
    """A compressed level: the children of parent p are at positions[p] to positions[p + 1]."""

    positions: np.ndarray
    coordinates: np.ndarray


@dataclass(frozen=True, eq=False)
class Coo:
    """Entries in lexicographic order, free of duplicates."""

    coords: np.ndarray  # (ndim, nnz)
    values: np.ndarray
    shape: tuple[int, ...]

    @staticmethod
    def from_unsorted(coords: np.ndarray, values: np.ndarray, shape: Sequence[int]) -> "Coo":
        """Of duplicate entries, keeps the first."""
        _, order = np.unique(np.ravel_multi_index(tuple(coords), shape), return_index=True)
        return Coo(np.ascontiguousarray(coords[:, order]), values[order], tuple(shape))

    @staticmethod
    def from_dense(array: np.ndarray) -> "Coo":
        coords = np.nonzero(array)
        return Coo(np.array(coords), array[coords], array.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nnz(self) -> int:
        return len(self.values)

    def without_zeros(self) -> "Coo":
        keep = self.values != 0
        return Coo(self.coords[:, keep], self.values[keep], self.shape)

    def transposed(self, modes: Sequence[int]) -> "Coo":
        shape = [self.shape[mode] for mode in modes]
        return Coo.from_unsorted(self.coords[list(modes)], self.values, shape)

    @cached_property
    def levels(self) -> list[Level]:
        """The compressed sparse fiber (CSF) tree, with 32-bit indices."""
        levels = []
        starts_node = np.arange(self.nnz) == 0
        parents = np.array([0])
        for coordinates in self.coords:
            starts_node[1:] |= coordinates[1:] != coordinates[:-1]
            nodes = np.flatnonzero(starts_node)
            positions = np.append(np.searchsorted(nodes, parents), len(nodes))
            levels.append(Level(positions.astype(np.int32), coordinates[nodes].astype(np.int32)))
            parents = nodes
        return levels

    def with_fibers_replaced(self, values: np.ndarray) -> "Coo":
        """Replaces each fiber of the last mode by one number, or by one dense row, of `values`."""
        coords = self.coords[:-1, self.levels[-1].positions[:-1]]
        if values.ndim == 1:
            return Coo(coords, values, self.shape[:-1])
        fibers, width = values.shape
        coords = np.vstack([np.repeat(coords, width, axis=1), np.tile(np.arange(width), fibers)])
        return Coo(coords, values.reshape(-1), (*self.shape[:-1], width))
