"""The same entries in another shape. Sparse stays sparse, with its fill; dense is NumPy's work."""

# An operand is a tensor, or anything that makes one.
# ruff: noqa: ANN401

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fibril import _core
from fibril._entries import by_numpy, is_sparse, moved, unpadded, with_fill
from fibril._errors import InvalidValue
from fibril._gathering import get_item, take
from fibril._indexing import checked_axes, transpose
from fibril._interop import as_tuple, from_coo
from fibril.builder import Builder, Index, Symbol

Axes = int | Sequence[int]

_WHOLE = slice(None)


def _full_shape(shape: Axes, tensor: _core.Tensor) -> tuple[int, ...]:
    """With the size that -1 stands for."""
    sizes = tuple(map(operator.index, as_tuple(shape)))
    known = math.prod(size for size in sizes if size != -1)
    rest = tensor.size // known if known else -1
    full = tuple(rest if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or min(full, default=0) < 0 or math.prod(full) != tensor.size:
        raise InvalidValue(f"reshape: the shape {tensor.shape} cannot become {sizes}")
    return full


@functools.lru_cache(maxsize=256)
def _reshape_program(before: int, after: int) -> str:
    """From coordinates `c` within sizes `m`, to coordinates `r` within sizes `n`."""
    entry = Index("e")
    place = Symbol("c0")(entry) * Symbol("one")()
    for mode in range(1, before):
        place = place * Symbol(f"m{mode}")() + Symbol(f"c{mode}")(entry)
    builder = Builder()
    for mode in range(after - 1, 0, -1):
        whole = builder.define(f"whole{mode}", entry, place)(entry)
        size = Symbol(f"n{mode}")()
        place = builder.define(f"above{mode}", entry, whole // size)(entry)
        builder.define(f"r{mode}", entry, whole - place * size)
    builder.define("r0", entry, place)
    return builder.program


def _reshape_sparse(tensor: _core.Tensor, shape: tuple[int, ...]) -> _core.Tensor:
    if tensor.size >= 2**63:
        raise InvalidValue(f"reshape: {tensor} has 2^63 coordinates or more")
    modes, values = unpadded(tensor)._entry_arrays()
    if not len(values):
        return moved(tensor, [modes[0]] * len(shape), values, shape)
    operands: dict[str, Any] = {f"c{mode}": own for mode, own in enumerate(modes)}
    for stem, sizes in (("m", tensor.shape), ("n", shape)):
        operands |= {f"{stem}{mode}": np.int64(sizes[mode]) for mode in range(1, len(sizes))}
    outputs = [f"r{mode}" for mode in range(len(shape))]
    program = _reshape_program(tensor.ndim, len(shape))
    places = _core.compute(program, one=np.int64(1), outputs=outputs, **operands)
    return moved(tensor, places, values, shape)


def reshape(
    x: object, /, shape: Axes, order: str = "C", *, copy: bool | None = None
) -> _core.Tensor:
    """The entries in row-major order, or with `order="F"` column-major, in another shape."""
    tensor = _core.operand(x)
    shape = _full_shape(shape, tensor)
    if shape == tensor.shape:
        return tensor.copy() if copy else tensor
    if tensor._is_dense or not shape:
        reshaped = by_numpy(np.reshape, tensor, shape, order, copy=None if copy else copy)
        return _core.tensor(reshaped, copy=copy or None)
    if copy is False or order not in ("C", "F"):
        raise InvalidValue("reshape: a sparse tensor is copied, in the order 'C' or 'F'")
    if order == "F":
        return transpose(_reshape_sparse(transpose(tensor), shape[::-1]))
    return _reshape_sparse(tensor, shape)


def ravel(x: object, /, order: str = "C") -> _core.Tensor:
    """The entries as a vector."""
    return reshape(x, -1, order)


def expand_dims(x: object, /, axis: Axes = 0) -> Any:
    """With new axes of size 1, at these places of the result."""
    tensor = _core.operand(x)
    rank = tensor.ndim + len(as_tuple(axis))
    axes = checked_axes("expand_dims", axis, rank)
    return get_item(tensor, tuple(None if own in axes else _WHOLE for own in range(rank)))


def squeeze(x: object, /, axis: Axes | None = None) -> Any:
    """Without these axes of size 1, or without all such."""
    tensor = _core.operand(x)
    lone = [mode for mode, size in enumerate(tensor.shape) if size == 1]
    axes = lone if axis is None else checked_axes("squeeze", axis, tensor.ndim)
    if not set(axes) <= set(lone):
        raise InvalidValue(f"squeeze: the axes {axes} of the shape {tensor.shape} are not all 1")
    return get_item(tensor, tuple(0 if own in axes else _WHOLE for own in range(tensor.ndim)))


def flip(x: object, /, axis: Axes | None = None) -> Any:
    """With these axes reversed, or all."""
    tensor = _core.operand(x)
    every = range(tensor.ndim)
    axes = every if axis is None else checked_axes("flip", axis, tensor.ndim)
    return get_item(tensor, tuple(slice(None, None, -1 if own in axes else 1) for own in every))


def moveaxis(x: object, source: Axes, destination: Axes, /) -> _core.Tensor:
    """With some axes at new places, and the others in their order."""
    tensor = _core.operand(x)
    old, new = (checked_axes("moveaxis", own, tensor.ndim) for own in (source, destination))
    if len(old) != len(new):
        raise InvalidValue(f"moveaxis: {len(old)} axes cannot go to {len(new)} places")
    rest = (mode for mode in range(tensor.ndim) if mode not in old)
    order = [old[new.index(at)] if at in new else next(rest) for at in range(tensor.ndim)]
    return transpose(tensor, order)


def swapaxes(x: object, /, axis1: int, axis2: int) -> _core.Tensor:
    """With two axes exchanged."""
    tensor = _core.operand(x)
    order = list(range(tensor.ndim))
    (first,), (second,) = (checked_axes("swapaxes", [own], tensor.ndim) for own in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(tensor, order)


def matrix_transpose(x: object, /) -> _core.Tensor:
    """With the last two axes exchanged."""
    return swapaxes(x, -2, -1)


def broadcast_to(x: object, /, shape: Axes) -> _core.Tensor:
    """With axes of size 1 stretched, and new ones in front. A sparse tensor is copied."""
    tensor = _core.operand(x)
    shape = tuple(as_tuple(shape))
    own = (1,) * (len(shape) - tensor.ndim) + tensor.shape
    if len(own) != len(shape) or any(a not in (1, b) for a, b in zip(own, shape, strict=True)):
        raise InvalidValue(f"the shape {tensor.shape} does not broadcast to {shape}")
    if tensor._is_dense:
        return _core.operand(np.broadcast_to(tensor.to_numpy(), shape))
    if shape == tensor.shape:
        return tensor
    tensor = _core.operand(expand_dims(tensor, range(len(shape) - tensor.ndim)))
    for axis, size in enumerate(shape):
        if own[axis] != size:
            tensor = take(tensor, np.zeros(size, np.int64), axis)
    return tensor


def broadcast_arrays(*arrays: object) -> list[_core.Tensor]:
    """Each in their common shape."""
    tensors = [_core.operand(own) for own in arrays]
    shape = np.broadcast_shapes(*(own.shape for own in tensors))
    return [broadcast_to(own, shape) for own in tensors]


def concat(
    arrays: Sequence[object], /, axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> _core.Tensor:
    """Joined along an axis. If any is sparse, so is the result, with the largest one's fill."""
    parts = [_core.operand(own) for own in arrays]
    if axis is None:
        parts, axis = [ravel(own) for own in parts], 0
    if not parts:
        raise InvalidValue("concat needs at least one tensor")
    (axis,) = checked_axes("concat", [axis], parts[0].ndim)
    if len({(own.ndim, own.shape[:axis], own.shape[axis + 1 :]) for own in parts}) > 1:
        listed = " and ".join(dict.fromkeys(str(own.shape) for own in parts))
        raise InvalidValue(f"concat: the shapes {listed} differ in more than axis {axis}")
    if not any(map(is_sparse, parts)):
        return _core.operand(by_numpy(np.concatenate, parts, axis, dtype=dtype))
    dtype = np.result_type(*(own.dtype for own in parts)) if dtype is None else dtype
    parts = [own.astype(dtype, copy=False) for own in parts]
    model = max(filter(is_sparse, parts), key=lambda own: own.size)
    parts = [with_fill(own, model.fill) for own in parts]
    if {own.format for own in parts} in ({"ds"}, {"ds:1,0"}):
        return _core.join_matrices(parts, axis)
    starts = [0, *np.cumsum([own.shape[axis] for own in parts]).tolist()]
    shape = (*model.shape[:axis], starts[-1], *model.shape[axis + 1 :])
    coordinates, values = zip(*(own._entry_arrays() for own in parts), strict=True)
    kind = np.int32 if max(shape) < 2**31 else np.int64
    for own, start in zip(coordinates, starts, strict=False):
        own[axis] = np.add(own[axis], start, dtype=kind)
    modes = [np.concatenate(own) for own in zip(*coordinates, strict=True)]
    return moved(model, modes, np.concatenate(values), shape)


def stack(
    arrays: Sequence[object], /, axis: int = 0, *, dtype: DTypeLike | None = None
) -> _core.Tensor:
    """Joined along a new axis."""
    return concat([expand_dims(own, axis) for own in arrays], axis, dtype=dtype)


def vstack(arrays: Sequence[object], /) -> _core.Tensor:
    """Joined along the first axis, with vectors as rows."""
    parts = [_core.operand(own) for own in arrays]
    return concat([own if own.ndim > 1 else reshape(own, (1, -1)) for own in parts])


def hstack(arrays: Sequence[object], /) -> _core.Tensor:
    """Joined along the second axis, or vectors along their first."""
    return concat(arrays, 1 if len(arrays) and np.ndim(arrays[0]) > 1 else 0)  # type: ignore[arg-type]


def unstack(x: object, /, axis: int = 0) -> tuple[Any, ...]:
    """The slices along an axis."""
    return tuple(moveaxis(x, axis, 0))


def roll(x: object, /, shift: Axes, axis: Axes | None = None) -> Any:
    """With the entries moved along axes, so that those which leave come back in."""
    tensor = _core.operand(x)
    if tensor._is_dense:
        return by_numpy(np.roll, tensor, shift, axis)
    if axis is None:
        return reshape(roll(ravel(tensor), shift, 0), tensor.shape)
    modes, values = unpadded(tensor)._entry_arrays()
    for steps, own in np.broadcast(shift, axis):
        (mode,) = checked_axes("roll", [own], tensor.ndim)
        modes[mode] = (modes[mode].astype(np.int64) + steps) % max(tensor.shape[mode], 1)
    return moved(tensor, modes, values, tensor.shape)


def repeat(x: object, /, repeats: Any, axis: int | None = None) -> Any:
    """With each slice along an axis so many times in a row."""
    tensor = _core.operand(x)
    if axis is None:
        tensor, axis = ravel(tensor), 0
    (axis,) = checked_axes("repeat", [axis], tensor.ndim)
    counts = _core.operand(repeats).to_numpy().astype(np.int64, casting="same_kind")
    return take(tensor, np.arange(tensor.shape[axis]).repeat(counts), axis)


def tile(x: object, repetitions: Axes, /) -> Any:
    """With the whole tensor so many times along each axis."""
    tensor, counts = _core.operand(x), as_tuple(repetitions)
    if tensor._is_dense:
        return by_numpy(np.tile, tensor, counts)
    tensor = expand_dims(tensor, range(len(counts) - tensor.ndim))
    for axis, count in enumerate(counts, -len(counts)):
        tensor = take(tensor, np.tile(np.arange(tensor.shape[axis]), count), axis)
    return tensor


def pad(x: object, /, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    """NumPy's `pad`. A sparse tensor takes only one constant, `constant_values`."""
    tensor = _core.operand(x)
    if tensor._is_dense:
        return by_numpy(np.pad, tensor, pad_width, mode, **options)
    widths = np.broadcast_to(pad_width, (tensor.ndim, 2)).tolist()
    value = np.unique(options.pop("constant_values", 0)).astype(tensor.dtype)
    if mode != "constant" or options or len(value) != 1:
        raise InvalidValue("pad: a sparse tensor takes only the mode 'constant', with one value")
    for axis, ends in enumerate(widths):
        shapes = [(*tensor.shape[:axis], end, *tensor.shape[axis + 1 :]) for end in ends]
        before, after = (
            from_coo([[]] * tensor.ndim, value[:0], own, fill=value.item()) for own in shapes
        )
        tensor = concat([before, tensor, after], axis) if any(ends) else tensor
    return tensor
