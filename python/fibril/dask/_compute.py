"""Checks a program against the whole shapes of its operands, and builds its graph."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection

from fibril import _arithmetic, _core
from fibril._errors import InvalidType, InvalidValue
from fibril._guards import is_instance
from fibril._tensor import is_operand
from fibril.dask import _blocks
from fibril.dask._collection import BlockTensor
from fibril.dask._graph import ProgramGraph
from fibril.dask._sources import from_dask_array

_LOCAL_OPTIONS = ("out", "order", "constant")


def compute(program: str, /, **operands_and_options: object) -> Any:  # noqa: ANN401
    """`fibril.compute` for operands in blocks. It returns a `BlockTensor`, and runs nothing yet.

    An operand is a `BlockTensor`, a Dask array, or anything that `fibril.compute` takes. The
    options are `format`, `dtype`, `extents`, `fuse`, `prune` and `outputs`.
    """
    inputs = _core.inputs_of(program, operands_and_options)
    operands = {n: _operand(n, own) for n, own in operands_and_options.items() if n in inputs}
    options = {name: own for name, own in operands_and_options.items() if name not in inputs}
    for name in _LOCAL_OPTIONS:
        if options.get(name) is not None:
            raise InvalidValue(f"{name} is not an option of fibril.dask.compute")
    (stages, outputs, returns_tuple, _), knows_fills = _split(program, operands, options)
    last = [stage for stage in stages if stage.name in outputs][-1]
    finish = {name: options[name] for name in ("format", "prune") if options.get(name)}
    graph = ProgramGraph(operands, {} if options.get("fuse") is None else {"fuse": options["fuse"]})
    for stage in stages:
        graph.add(stage, knows_fills, finish if stage is last else {})
    results = tuple(graph.tensors[name] for name in outputs)
    return results if returns_tuple else results[0]


def elementwise(ufunc: np.ufunc, *operands: object) -> Any:  # noqa: ANN401
    """An operator of `BlockTensor`, with the broadcasting and the types of `Tensor`'s."""
    held = []
    for operand in operands:
        if isinstance(operand, BlockTensor) or is_dask_collection(operand):
            held.append(_operand("of the operator", operand))
        elif is_operand(operand) or hasattr(operand, "__array__"):
            held.append(_arithmetic.as_held(operand))
        else:
            return NotImplemented
    program, keywords, _ = _arithmetic.spell(ufunc, held)
    return compute(program, **keywords)


def _operand(name: str, operand: object) -> object:
    """A plain one is copied, since the graph runs later."""
    if isinstance(operand, BlockTensor) or type(operand) in (bool, int, float, complex):
        return operand
    try:
        if is_instance(operand, "dask.array", "Array"):
            return from_dask_array(operand)
        if is_dask_collection(operand):
            raise InvalidType(f"a {type(operand).__name__} has no shape; use from_blocks")
        return _core.tensor(operand, copy=True)
    except (InvalidType, InvalidValue) as error:
        raise type(error)(f"operand {name}: {error}") from None


def _split(
    program: str, operands: dict[str, object], options: dict[str, object]
) -> tuple[tuple[list[_core.BlockStage], list[str], bool, list[str]], bool]:
    """The program in stages, and whether its fills are free of the values in blocks.

    Tensors with no entries stand in first, since the checker would scan a dense one in full.
    """
    lazy = {name: own for name, own in operands.items() if isinstance(own, BlockTensor)}
    stand_ins = {
        name: _blocks.empty(own.shape, own.dtype.name, own._layout.blank, "csf")
        for name, own in lazy.items()
    }
    grids = {name: own._layout.cuts for name, own in lazy.items()}
    *_, inspected = split = _core.split_in_blocks(program, operands | stand_ins | options, grids)
    if any(name in inspected or own._layout.fill is None for name, own in lazy.items()):
        return split, False
    for name, own in lazy.items():
        if not own._layout.is_sparse:
            zeros = np.broadcast_to(np.zeros((), own.dtype), own.shape)
            stand_ins[name] = _core.tensor(zeros, fill=own._layout.blank)
    return _core.split_in_blocks(program, operands | stand_ins | options, grids), True
