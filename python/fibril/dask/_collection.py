"""A tensor in blocks, as a Dask collection."""

# Dask's graphs and options have no closer types.
# ruff: noqa: ANN401

import itertools
import math
import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.threaded
import numpy as np
from dask.base import DaskMethodsMixin, compute
from dask.delayed import Delayed, delayed
from dask.optimization import cull
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from fibril._core import Tensor
from fibril._errors import InvalidType, InvalidValue
from fibril._interop import numpy_dtype
from fibril.dask import _blocks
from fibril.dask._grid import Box, Cuts, Position, box_of, positions_in, positions_of, shape_of

Key = Any
Graph = dict[Key, Any]


def new_name(label: str) -> str:
    return f"{label}-{uuid.uuid4().hex}"


def add_task(graph: Graph, key: Key, function: Callable[..., object], *arguments: object) -> Key:
    graph[key] = Task(key, function, *arguments)
    return key


@dataclass(frozen=True)
class Layout:
    """What is known of a tensor in blocks before it is computed."""

    cuts: tuple[Cuts, ...]
    dtype: str
    is_sparse: bool
    fill: _blocks.Number | None
    """None if it depends on values. A block that is left out holds the fill, or else 0."""
    format: str | None = None
    """That of the whole tensor, if one was asked for."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis[-1] for axis in self.cuts)

    @property
    def blank(self) -> _blocks.Number:
        return self.fill or 0


def _operator(ufunc: np.ufunc) -> Any:
    def apply(*operands: object) -> Any:
        # That module builds on this one.
        from fibril.dask._compute import elementwise

        return elementwise(ufunc, *operands)

    return apply


class BlockTensor(DaskMethodsMixin):
    """A lazy tensor in a grid of blocks. Blocks that are known to be empty have no task.

    `compute()` gives one `Tensor`, and `persist()` keeps the blocks on the workers.
    """

    def __init__(self, layout: Layout, keys: Mapping[Position, Key], graph: Graph) -> None:
        self._layout = layout
        self._keys = dict(keys)
        self._graph = graph
        self._name = new_name("window")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._layout.dtype)

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """The sizes of the blocks along each axis."""
        return tuple(shape_of(tuple(itertools.pairwise(axis))) for axis in self._layout.cuts)

    @property
    def positions(self) -> list[Position]:
        """Of the blocks that are not known to be empty."""
        return sorted(self._keys)

    @property
    def _dtype_name(self) -> str:
        return self._layout.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """Computes it, as when it is a mask in an index."""
        if copy is False:
            raise InvalidValue("a BlockTensor has no memory to share; compute it first")
        return np.array(self.compute(), dtype, copy=copy)

    def __bool__(self) -> bool:
        if math.prod(self.shape) != 1:
            raise InvalidType(
                f"{self!r} is neither true nor false; use compute().any() or compute().all()"
            )
        return bool(self.compute())

    __eq__ = _operator(np.equal)
    __ne__ = _operator(np.not_equal)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)
    __and__ = __rand__ = _operator(np.bitwise_and)
    __or__ = __ror__ = _operator(np.bitwise_or)
    __xor__ = __rxor__ = _operator(np.bitwise_xor)
    __invert__ = _operator(np.invert)
    __hash__ = None  # type: ignore[assignment]
    __array_ufunc__ = None  # So an array on the left leaves the operator to this class.

    def __repr__(self) -> str:
        total = math.prod(map(len, self.chunks))
        return f"BlockTensor({self.shape}, {self.dtype}, {len(self._keys)} of {total} blocks)"

    def to_delayed(self) -> dict[Position, Delayed]:
        """The block at each of `positions`."""
        return {position: Delayed(key, self._graph) for position, key in self._keys.items()}

    def to_dask_array(self) -> Any:
        """A `dask.array.Array` with the same chunks. Unstored entries are filled in."""
        from dask.array import Array

        name = new_name("to-array")
        graph = dict(self._graph)
        for position in positions_of(self._layout.cuts):
            key = (name, *position)
            if position in self._keys:
                add_task(
                    graph, key, operator.methodcaller("to_numpy"), TaskRef(self._keys[position])
                )
            else:
                shape = shape_of(box_of(self._layout.cuts, position))
                add_task(graph, key, np.full, shape, self._layout.blank, self.dtype)
        return Array(graph, name, self.chunks, meta=np.empty((0,) * self.ndim, self.dtype))

    def drop_empty(self) -> "BlockTensor":
        """Persist it, wait, and leave out the blocks that store nothing."""
        kept: BlockTensor = self.persist()
        blocks = kept.to_delayed()
        is_blank = delayed(_is_blank)
        (blank,) = compute([is_blank(block, self._layout.blank) for block in blocks.values()])
        keys = {at: kept._keys[at] for at, drops in zip(blocks, blank, strict=True) if not drops}
        return BlockTensor(self._layout, keys, {key: kept._graph[key] for key in keys.values()})

    def _overlapping(self, box: Box) -> list[Position]:
        return [at for at in positions_in(self._layout.cuts, box) if at in self._keys]

    def _window(self, box: Box, graph: Graph) -> Key:
        """Adds the tasks that make the part of it in `box` as one tensor."""
        layout = self._layout
        key = (self._name, *itertools.chain(*box))
        if key in graph:
            return key
        pieces, corners = [], []
        for position in self._overlapping(box):
            own = box_of(layout.cuts, position)
            shared = [(max(a, c), min(b, d)) for (a, b), (c, d) in zip(own, box, strict=True)]
            piece = self._keys[position]
            if tuple(shared) != own:
                within = tuple((a - s, b - s) for (a, b), (s, _) in zip(shared, own, strict=True))
                name = (f"cut-{self._name}", *itertools.chain(*shared))
                piece = add_task(graph, name, _blocks.cut, TaskRef(piece), within)
            if tuple(shared) == box:
                return piece
            pieces.append(TaskRef(piece))
            corners.append([a - start for (a, _), (start, _) in zip(shared, box, strict=True)])
        is_covered = len(pieces) == len(list(positions_in(layout.cuts, box)))
        blank = None if is_covered else layout.blank
        arguments = (shape_of(box), layout.dtype, blank, corners, *pieces)
        return add_task(graph, key, _blocks.join, *arguments)

    def __dask_graph__(self) -> Graph:
        return self._graph

    def __dask_keys__(self) -> list[Key]:
        return list(self._keys.values())

    def __dask_tokenize__(self) -> str:
        return self._name

    @staticmethod
    def __dask_optimize__(graph: Graph, keys: Any, **_: object) -> Any:
        return cull(graph, keys)[0]

    __dask_scheduler__ = staticmethod(dask.threaded.get)

    def __dask_postcompute__(self) -> tuple[Any, tuple[Any, ...]]:
        return _assemble, (self._layout, tuple(self._keys))

    def __dask_postpersist__(self) -> tuple[Any, tuple[Any, ...]]:
        return _rebuild, (self._layout, self._keys)


def _is_blank(block: Tensor, blank: _blocks.Number) -> bool:
    return not block._is_dense and block.nnz == 0 and _blocks.same_number(block.fill, blank)


def _assemble(blocks: Sequence[Tensor], layout: Layout, positions: Sequence[Position]) -> Tensor:
    corners = [[start for start, _ in box_of(layout.cuts, at)] for at in positions]
    is_covered = len(blocks) == math.prod(len(axis) - 1 for axis in layout.cuts)
    blank = None if is_covered else layout.blank
    whole = _blocks.join(layout.shape, layout.dtype, blank, corners, *blocks)
    # The caller may write to the result, and a lone block is the graph's own.
    whole = whole.copy() if blocks and whole is blocks[0] else whole
    return whole.asformat(layout.format) if layout.format else whole


def _rebuild(
    graph: Graph, layout: Layout, keys: dict[Position, Key], rename: Mapping[str, str] | None = None
) -> BlockTensor:
    names = rename or {}
    renamed = {at: (names.get(key[0], key[0]), *key[1:]) for at, key in keys.items()}
    return BlockTensor(layout, renamed, dict(graph))
