"""Tensors in blocks, from a whole tensor, a Dask array or the blocks themselves."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.delayed import Delayed
from dask.task_spec import DataNode, TaskRef
from numpy.typing import DTypeLike

from fibril import _core
from fibril._core import Tensor
from fibril._errors import InvalidType, InvalidValue
from fibril._files import read as read_file
from fibril._guards import is_instance, require_unmasked
from fibril._interop import dtype_name
from fibril.dask import _blocks
from fibril.dask._collection import BlockTensor, Graph, Layout, add_task, new_name
from fibril.dask._grid import Chunks, Cuts, Position, box_of, cuts_of, positions_of, shape_of


def split(operand: object, chunks: Chunks) -> BlockTensor:
    """Any operand, in blocks. `chunks` is as in `dask.array`: -1 keeps an axis whole.

    A plain operand is copied. A `BlockTensor` or a Dask array is cut anew on the workers.
    """
    if is_instance(operand, "dask.array", "Array"):
        operand = from_dask_array(operand)
    if not isinstance(operand, BlockTensor):
        tensor = _core.tensor(operand, copy=True)
        return split_at(tensor, cuts_of(chunks, tensor.shape))
    cuts = cuts_of(chunks, operand.shape)
    graph = dict(operand._graph)
    boxes = {position: box_of(cuts, position) for position in positions_of(cuts)}
    keys = {
        at: operand._window(box, graph) for at, box in boxes.items() if operand._overlapping(box)
    }
    return BlockTensor(replace(operand._layout, cuts=cuts), keys, graph)


def split_at(tensor: Tensor, cuts: tuple[Cuts, ...]) -> BlockTensor:
    blocks: dict[Position, Tensor]
    if all(len(axis) == 2 for axis in cuts):
        blocks = {(0,) * len(cuts): tensor}
    elif tensor._is_dense:
        blocks = {at: _blocks.cut(tensor, box_of(cuts, at)) for at in positions_of(cuts)}
    else:
        blocks = _blocks.partition(tensor, cuts)
    name = new_name("split")
    keys = {position: (name, *position) for position in blocks}
    graph = {key: DataNode(key, blocks[position]) for position, key in keys.items()}
    layout = Layout(cuts, tensor.dtype.name, not tensor._is_dense, tensor.fill)
    return BlockTensor(layout, keys, graph)


def from_dask_array(array: Any) -> BlockTensor:  # noqa: ANN401
    require_unmasked(array._meta)
    if np.isnan(array.shape).any():
        raise InvalidValue("this Dask array's chunks are unknown; call compute_chunk_sizes() first")
    chunks = [tuple(size for size in axis if size) or (0,) for axis in array.chunks]
    array = array.rechunk(tuple(chunks))
    blocks = dict(np.ndenumerate(array.to_delayed().reshape(array.numblocks)))
    if isinstance(array._meta, np.ndarray | np.generic):
        return from_blocks(blocks, chunks, dtype=array.dtype, format="dense")
    fill = np.asarray(getattr(array._meta, "fill_value", 0)).item()
    return from_blocks(blocks, chunks, dtype=array.dtype, fill=fill)


def from_blocks(
    blocks: Mapping[Position, object],
    chunks: Chunks,
    shape: Sequence[int] | None = None,
    *,
    dtype: DTypeLike = "float64",
    format: str | None = None,
    fill: complex = 0,
) -> BlockTensor:
    """A tensor from its blocks by position. Those left out are empty.

    A block is an operand, a `Delayed` or `Future` of one, or the path of a file for a worker to
    read. Its coordinates count from its own corner. Each is converted to `format` if one is given.
    """
    if not isinstance(blocks, Mapping):
        raise InvalidType("blocks must be a dict by position, as in {(0, 0): a, (1, 0): b}")
    layout = layout_of(cuts_of(chunks, shape), dtype, format, fill)
    grid = tuple(len(axis) - 1 for axis in layout.cuts)
    name = new_name("block")
    graph: Graph = {}
    merged = set()
    keys = {}
    for position, block in blocks.items():
        _check_position(position, grid)
        if isinstance(block, Delayed):
            if id(block.dask) not in merged:
                merged.add(id(block.dask))
                graph.update(block.dask)
            block = TaskRef(block.key)
        elif is_instance(block, "distributed", "Future"):
            graph[block.key] = block  # type: ignore[attr-defined]
            block = TaskRef(block.key)  # type: ignore[attr-defined]
        elif not isinstance(block, str | os.PathLike):
            block = _core.tensor(block, copy=True)
        position = tuple(map(int, position))
        size = shape_of(box_of(layout.cuts, position))
        arguments = (block, position, size, layout.dtype, format, layout.blank)
        keys[position] = add_task(graph, (name, *position), _accept, *arguments)
    is_covered = len(keys) == np.prod(grid)
    return BlockTensor(layout if is_covered else replace(layout, is_sparse=True), keys, graph)


def layout_of(
    cuts: tuple[Cuts, ...], dtype: DTypeLike, format: str | None, fill: complex
) -> Layout:
    """Refuses a type, format or fill that no block could have."""
    sample = _core.tensor(np.zeros((1,) * len(cuts)), dtype=dtype)
    sample = _core.tensor(sample, format or ("csf" if cuts else None), fill=fill)
    return Layout(cuts, dtype_name(dtype), not sample._is_dense, sample.fill)


def _check_position(position: object, grid: Position) -> None:
    if not (
        isinstance(position, tuple)
        and len(position) == len(grid)
        and all(at in range(count) for at, count in zip(position, grid, strict=True))
    ):
        raise InvalidValue(f"{position!r} is not a position in a grid of {grid} blocks")


def _accept(
    source: object,
    position: Position,
    shape: tuple[int, ...],
    dtype: str,
    format: str | None,
    fill: complex,
) -> Tensor:
    """Holds a block to what the graph was built on."""
    if isinstance(source, str | os.PathLike):
        source = read_file(source, format, dtype, shape, fill)
    block = source if isinstance(source, Tensor) else _core.tensor(source)
    if block.shape != shape:
        raise InvalidValue(f"block {position} has the shape {block.shape}, and must have {shape}")
    if block.dtype.name != dtype:
        raise InvalidType(f"block {position} holds {block.dtype}, and dtype is {dtype}")
    if block._is_dense:
        if shape and format is None:
            raise InvalidValue(
                f"block {position} is dense; give format, as 'dense' or a sparse one"
            )
        block = _blocks.with_fill(block, fill)
    elif not _blocks.same_number(block.fill, fill):
        raise InvalidValue(f"block {position} has the fill {block.fill}, and fill is {fill}")
    return block.asformat(format) if format else block
