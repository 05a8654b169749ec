"""What workers do to blocks, each of which is a `Tensor`."""

import copyreg
import functools
import math
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from numpy.typing import NDArray

from fibril import _core
from fibril._core import Tensor
from fibril._interop import from_coo, numpy_dtype
from fibril.dask._grid import Box, Cuts, Position, box_of, shape_of

Number = bool | int | float | complex
Entries = tuple[NDArray[np.int64], NDArray[Any]]

# So that a task can be `fibril.tensor` or the like: such functions are pickled by name.
copyreg.pickle(type(_core.tensor), lambda function: function.__name__)


@sizeof.register(Tensor)  # type: ignore[untyped-decorator]
def _bytes_of(block: Tensor) -> int:
    """Dask places tasks and spills to disk by this."""
    return block.nbytes


@functools.cache
def _share_cores() -> None:
    """A worker process has a task on each of its cores already."""
    distributed = sys.modules.get("distributed")
    if distributed is None or "FIBRIL_NUM_THREADS" in os.environ:
        return
    try:
        has_own_process = distributed.get_worker().nanny is not None
    except ValueError:
        return
    if has_own_process:
        _core.set_num_threads(1)


def run(program: str, options: dict[str, Any], names: Sequence[str], *operands: object) -> Tensor:
    _share_cores()
    result: Tensor = _core.compute(program, **dict(zip(names, operands, strict=True)), **options)
    return result


def same_number(a: Number, b: Number) -> bool:
    return a == b or (a != a and b != b)


def empty(shape: Sequence[int], dtype: str, fill: Number, format: str | None = None) -> Tensor:
    values = np.empty(0, numpy_dtype(dtype))
    if not shape:
        return _core.tensor(np.full((), fill, values.dtype))
    return from_coo(np.empty((len(shape), 0), np.int64), values, shape, format, fill)


def with_fill(block: Tensor, fill: Number) -> Tensor:
    """The same entries, with `fill` as what is read outside them."""
    return block if same_number(block.fill, fill) else _core.tensor(block.to_numpy(), fill=fill)


def _format_like(block: Tensor) -> str | None:
    """A cut may pass through BSR's blocks, but what they store is kept as entries."""
    return None if block.format.startswith("bsr") else block.format


def _slices(box: Box) -> tuple[Any, ...]:
    return (*(slice(*span) for span in box), ...)


def cut(block: Tensor, box: Box) -> Tensor:
    if block._is_dense:
        return _core.tensor(block.to_numpy()[_slices(box)], fill=block.fill)
    modes, values = block._entry_arrays()
    inside = np.ones(len(values), bool)
    for mode, (start, stop), size in zip(modes, box, block.shape, strict=True):
        if stop - start < size:
            inside &= (mode >= start) & (mode < stop)
    return _entries_in(block, modes, values, np.flatnonzero(inside), box)


def _entries_in(
    source: Tensor, modes: list[NDArray[Any]], values: NDArray[Any], chosen: NDArray[Any], box: Box
) -> Tensor:
    coords = [mode[chosen] - np.int64(start) for mode, (start, _) in zip(modes, box, strict=True)]
    return from_coo(coords, values[chosen], shape_of(box), _format_like(source), source.fill)


def partition(tensor: Tensor, cuts: Sequence[Cuts]) -> dict[Position, Tensor]:
    """The blocks of a sparse tensor that store something, from one sort of its entries."""
    modes, values = tensor._entry_arrays()
    counts = [len(axis) - 1 for axis in cuts]
    numbers = np.zeros(len(values), np.min_scalar_type(math.prod(counts)))
    for mode, axis, count in zip(modes, cuts, counts, strict=True):
        if count > 1:
            numbers *= count
            numbers += np.searchsorted(axis[1:], mode, side="right").astype(numbers.dtype)
    order = np.argsort(numbers, kind="stable")
    blocks = {}
    for chosen in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        if len(chosen):
            position = tuple(map(int, np.unravel_index(numbers[chosen[0]], counts)))
            blocks[position] = _entries_in(tensor, modes, values, chosen, box_of(cuts, position))
    return blocks


def join(
    shape: Sequence[int],
    dtype: str,
    blank: Number | None,
    corners: Sequence[Sequence[int]],
    *blocks: Tensor,
) -> Tensor:
    """One tensor of `blocks`. `blank` is the value elsewhere, or None if they cover it."""
    if not blocks:
        return empty(shape, dtype, blank or 0)
    if blocks[0].shape == tuple(shape):
        return blocks[0]
    sparse = [block for block in blocks if not block._is_dense]
    fills = [block.fill for block in sparse] + ([] if blank is None else [blank])
    if sparse and all(same_number(fill, fills[0]) for fill in fills):
        entries = [_entries_of(*placed) for placed in zip(blocks, corners, strict=True)]
        return from_coo(*concatenated(entries), shape, _format_like(sparse[0]), fills[0])
    array = np.empty(shape, numpy_dtype(dtype))
    if blank is not None:
        array[...] = blank
    for corner, block in zip(corners, blocks, strict=True):
        box = tuple((start, start + size) for start, size in zip(corner, block.shape, strict=True))
        array[_slices(box)] = block.to_numpy()
    return _core.tensor(array, fill=0 if sparse else blocks[0].fill)


def concatenated(entries: Sequence[Entries]) -> Entries:
    coords, values = zip(*entries, strict=True)
    return np.concatenate(coords, axis=1), np.concatenate(values)


def _entries_of(block: Tensor, corner: Sequence[int]) -> Entries:
    if block._is_dense:
        coords, values = np.indices(block.shape).reshape(block.ndim, -1), block.to_numpy().ravel()
    else:
        coords, values = block.to_coo()
    return coords + np.array(corner)[:, None], values


def last_step(block: Tensor, axis: int) -> Tensor:
    return _core.tensor(np.array(block.to_numpy().take(-1, axis), block.dtype))
