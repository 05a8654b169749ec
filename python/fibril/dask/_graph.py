"""The tasks of a program: one for each block of indices, and those that combine their results."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from dask.task_spec import TaskRef

from fibril import builder
from fibril._core import BlockRead, BlockStage, Tensor
from fibril._errors import InvalidValue
from fibril.dask import _blocks
from fibril.dask._collection import BlockTensor, Graph, Key, Layout, add_task, new_name
from fibril.dask._grid import Box, Cuts, Position, positions_of
from fibril.dask._sources import split_at

# Partial results that one task combines. More of them save passes, and take more memory at once.
FAN_IN = 4
# A carry takes one addition for each block, whose rounding errors would pile up in these types.
_CARRY_TYPES = {"float32": "float64", "complex64": "complex128"}


class ProgramGraph:
    """Holds one program's graph, and its tensors by name."""

    def __init__(self, operands: Mapping[str, object], options: dict[str, object]) -> None:
        """An operand is a `BlockTensor`, a `Tensor` or a Python number."""
        self.graph: Graph = {}
        self.tensors = dict(operands)
        self.options = options
        self._splits: dict[tuple[str, tuple[Cuts, ...]], BlockTensor] = {}
        for operand in operands.values():
            if isinstance(operand, BlockTensor):
                self.graph.update(operand._graph)

    def add(self, stage: BlockStage, knows_fill: bool, finish: dict[str, Any]) -> None:
        """The stage's result becomes one of `tensors`. `finish` may have `format` and `prune`."""
        fill = stage.fill if knows_fill else None
        is_sparse = stage.is_sparse or bool(finish.get("prune") and stage.grid)
        cuts = tuple(map(tuple, stage.grid))
        layout = Layout(cuts, stage.dtype, is_sparse, fill, finish.get("format"))
        keys = _StageTasks(self, stage, layout, finish).build()
        self.tensors[stage.name] = BlockTensor(layout, keys, self.graph)

    def source_of(self, read: BlockRead) -> BlockTensor | None:
        """None for a Python number. A whole tensor is split where the indices are."""
        tensor = self.tensors[read.tensor]
        if not isinstance(tensor, Tensor):
            return tensor if isinstance(tensor, BlockTensor) else None
        key = (read.tensor, tuple(map(tuple, read.grid)))
        if key not in self._splits:
            self._splits[key] = split_at(tensor, key[1])
            self.graph.update(self._splits[key]._graph)
        return self._splits[key]


@functools.cache
def _combination(operation: str, rank: int, count: int) -> tuple[str, tuple[str, ...]]:
    """A program that combines `count` tensors entry by entry, and its inputs."""
    indices, names = builder.indices(rank), tuple(f"part{number}" for number in range(count))
    parts = [builder.Symbol(name)(*indices) for name in names]
    body = functools.reduce(lambda a, b: builder.call(operation, a, b), parts)
    return builder.statement("total", indices, body), names


class _StageTasks:
    """<fibril/blocks.hpp> says what a stage is."""

    def __init__(
        self, program: ProgramGraph, stage: BlockStage, layout: Layout, finish: dict[str, Any]
    ) -> None:
        self.finish = finish
        self.program = program
        self.graph = program.graph
        self.stage = stage
        self.layout = layout
        self.sources = [(read, program.source_of(read)) for read in stage.reads]
        self.names: dict[str, Any] = {}
        self.numbers = itertools.count()

    def build(self) -> dict[Position, Key]:
        if self.stage.carried_axis is not None:
            return self._scan(self.stage.carried_axis)
        made = {position: self._reduce(position) for position in positions_of(self.layout.cuts)}
        return {position: key for position, key in made.items() if key is not None}

    def _task(self, role: str, function: Callable[..., object], *arguments: object) -> Key:
        if role not in self.names:
            self.names[role] = new_name(f"{role}-{self.stage.statement}")
        return add_task(self.graph, (self.names[role], next(self.numbers)), function, *arguments)

    def _reduce(self, position: Position) -> Key | None:
        """None if the block is empty."""
        parts = [position + reduced for reduced in positions_of(self.stage.reduced)]
        needed = [part for part in parts if not self._vanishes(part)]
        if not needed and not self.layout.fill and position:
            return None
        # One zero stands for all of them, and counts only where it is not the identity.
        if not needed or (self.stage.operation not in ("+", "|") and len(needed) < len(parts)):
            needed.append(next(part for part in parts if part not in needed))
        keys = [self._block("block", part, {} if needed[1:] else self.finish) for part in needed]
        while len(keys) > 1:
            groups = [keys[at : at + FAN_IN] for at in range(0, len(keys), FAN_IN)]
            own = {} if groups[1:] else self.finish
            keys = [self._combine(len(position), group, own) for group in groups]
        return keys[0]

    def _vanishes(self, position: Position) -> bool:
        blanks = [
            None if source is None or source._overlapping(tuple(box)) else source._layout.blank
            for (_, source), box in zip(self.sources, self.stage.windows(position), strict=True)
        ]
        return self.stage.vanishes(blanks)

    def _combine(self, rank: int, keys: list[Key], options: dict[str, Any]) -> Key:
        if len(keys) == 1:
            return keys[0]
        text, names = _combination(self.stage.operation, rank, len(keys))
        return self._task("combine", _blocks.run, text, options, names, *map(TaskRef, keys))

    def _block(
        self, role: str, position: Position, options: dict[str, Any], carry: Key | None = None
    ) -> Key:
        stage, is_carried = self.stage, carry is not None
        text, operands, windows = (
            stage.block(position, is_carried) if role == "block" else stage.total(position)
        )
        for number, box in windows.items():
            read, source = self.sources[number]
            operands[read.operand] = self._window(read, source, tuple(box))
        if carry is not None:
            operands["carry"] = TaskRef(carry)
        arguments = (text, self.program.options | options, list(operands))
        return self._task(role, _blocks.run, *arguments, *operands.values())

    def _window(self, read: BlockRead, source: BlockTensor | None, box: Box) -> object:
        if source is None:
            return self.program.tensors[read.tensor]
        key = source._window(box, self.graph)
        if not read.is_padded:
            return TaskRef(key)
        if source._layout.fill is None:
            raise InvalidValue(
                f"{read.tensor} is read outside its bounds, and its fill depends on values that "
                "are not computed yet; compute it first, or guard the read with where"
            )
        return TaskRef(self._task("pad", _blocks.with_fill, TaskRef(key), source._layout.fill))

    def _scan(self, axis: int) -> dict[Position, Key]:
        """Each block starts from a carry. If that comes from totals, all can run at once."""
        dtype = self.layout.dtype
        wider = {"dtype": _CARRY_TYPES[dtype]} if dtype in _CARRY_TYPES else {}
        keys: dict[Position, Key] = {}
        carries: dict[Position, Key] = {}
        for position in positions_of(self.layout.cuts):
            line = position[:axis] + position[axis + 1 :]
            keys[position] = self._block("block", position, {}, carries.get(line))
            if self.stage.has_totals:
                before = [carries[line]] if line in carries else []
                carry = self._combine(
                    len(line), [*before, self._block("total", position, {})], wider
                )
            else:
                carry = self._task("carry", _blocks.last_step, TaskRef(keys[position]), axis)
            carries[line] = carry
            if self.finish:
                text, names = _combination("+", len(position), 1)
                arguments = (text, self.finish, names, TaskRef(keys[position]))
                keys[position] = self._task("finish", _blocks.run, *arguments)
        return keys
