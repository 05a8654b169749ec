"""The tasks of a program: one for each block of indices, and those that combine their results."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from dask.task_spec import TaskRef

from fibril._core import Tensor
from fibril._errors import InvalidValue
from fibril.dask import _blocks
from fibril.dask._collection import BlockTensor, Graph, Key, Layout, add_task, new_name
from fibril.dask._grid import Box, Cuts, Position, positions_of
from fibril.dask._sources import split_at
from fibril.dask._stages import hoist, outer_reductions, vanishes
from fibril.dask._text import CARRY, BlockProgram, combination
from fibril.dask._tree import Index, Node, Statement
from fibril.dask._windows import Spans, box_read, cuts_of_indices

# Partial results that one task combines. More of them save passes, and take more memory at once.
FAN_IN = 4
# A carry takes one addition for each block, whose rounding errors would pile up in these types.
_CARRY_TYPES = {"float32": "float64", "complex64": "complex128"}


class Builder:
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

    def add(self, statement: Statement, format: str | None = None) -> BlockTensor:
        blocked = {
            name: tensor._layout.cuts
            for name, tensor in self.tensors.items()
            if isinstance(tensor, BlockTensor)
        }
        cuts = cuts_of_indices(statement.body, blocked)
        hoisted = hoist(statement, cuts, self._store)
        if hoisted != statement.body:
            return self.add(replace(statement, body=hoisted), format)
        return _Stage(self, statement, cuts, format).build()

    def _store(self, part: Statement) -> str:
        tensor = self.add(part)
        name = part.name
        while name in self.tensors or name == part.name:
            name += "_"
        self.tensors[name] = tensor
        return name

    def source_of(self, read: Node, cuts: Mapping[Index, Cuts]) -> BlockTensor | None:
        """None for a Python number. A whole tensor is split where the indices are."""
        tensor = self.tensors[read.name]
        if not isinstance(tensor, Tensor):
            return tensor if isinstance(tensor, BlockTensor) else None
        own = tuple(
            cuts.get(subscript.indices[0], (0, size)) if fit == "exact" else (0, size)
            for subscript, fit, size in zip(read.operands, read.fits, tensor.shape, strict=True)
        )
        if (read.name, own) not in self._splits:
            self._splits[read.name, own] = split_at(tensor, own)
            self.graph.update(self._splits[read.name, own]._graph)
        return self._splits[read.name, own]


class _Stage:
    """A statement from which `hoist` takes nothing."""

    def __init__(
        self, builder: Builder, statement: Statement, cuts: dict[Index, Cuts], format: str | None
    ) -> None:
        self.builder = builder
        self.graph = builder.graph
        self.statement = statement
        self.format = format
        self.label = statement.name
        outer = outer_reductions(statement.body)
        self.operation = outer[0].name if outer else "+"
        self.reduced = [index for own in outer for index in own.indices if index in cuts]
        self.cuts = {i: cuts[i] for i in (*statement.indices, *self.reduced) if i in cuts}
        self.sources = {read: builder.source_of(read, self.cuts) for read in statement.body.reads()}
        self.names: dict[str, str] = {}
        self.numbers = itertools.count()

    def build(self) -> BlockTensor:
        statement = self.statement
        cuts = tuple(self.cuts.get(index, (0, index.extent)) for index in statement.indices)
        body = statement.body
        if body.kind in ("scan", "recurrence") and body.indices[0] in self.cuts:
            keys = self._scan(cuts)
        else:
            made = {position: self._reduce(position) for position in positions_of(cuts)}
            keys = {position: key for position, key in made.items() if key is not None}
        layout = Layout(cuts, body.dtype, statement.is_sparse, statement.fill, self.format)
        return BlockTensor(layout, keys, self.graph)

    def _task(self, role: str, function: Callable[..., object], *arguments: object) -> Key:
        if role not in self.names:
            self.names[role] = new_name(f"{role}-{self.label}")
        return add_task(self.graph, (self.names[role], next(self.numbers)), function, *arguments)

    def _spans(self, position: Position, reduced: Position = ()) -> Spans:
        indices = (*self.statement.indices, *self.reduced)
        return {
            index: (self.cuts[index][at], self.cuts[index][at + 1])
            for index, at in zip(indices, (*position, *reduced), strict=True)
            if index in self.cuts
        }

    def _boxes(self, spans: Spans) -> dict[Node, Box]:
        return {
            read: box_read(read, source.shape, spans) if source is not None else ()
            for read, source in self.sources.items()
        }

    def _reduce(self, position: Position) -> Key | None:
        """None if the block is empty."""
        parts = [
            self._spans(position, reduced)
            for reduced in positions_of([self.cuts[index] for index in self.reduced])
        ]
        needed = [spans for spans in parts if not self._vanishes(spans)]
        if not needed and not self.statement.fill and position:
            return None
        # One zero stands for all of them, and counts only where it is not the identity.
        if not needed or (self.operation not in ("+", "|") and len(needed) < len(parts)):
            needed.append(next(spans for spans in parts if spans not in needed))
        options = {"format": self.format} if self.format else {}
        own = {} if needed[1:] else options
        keys = [self._block(self.statement, spans, own) for spans in needed]
        while len(keys) > 1:
            groups = [keys[at : at + FAN_IN] for at in range(0, len(keys), FAN_IN)]
            own = {} if groups[1:] else options
            keys = [self._combine(self.operation, len(position), group, own) for group in groups]
        return keys[0]

    def _vanishes(self, spans: Spans) -> bool:
        blanks = {
            read: source._layout.blank
            for read, source in self.sources.items()
            if source is not None and not source._overlapping(box_read(read, source.shape, spans))
        }
        return bool(blanks) and vanishes(self.statement.body, blanks)

    def _combine(self, operation: str, rank: int, keys: list[Key], options: dict[str, str]) -> Key:
        if len(keys) == 1:
            return keys[0]
        text, names = combination(operation, rank, len(keys))
        return self._task("combine", _blocks.run, text, options, names, *map(TaskRef, keys))

    def _block(
        self, statement: Statement, spans: Spans, options: dict[str, str], carry: Key | None = None
    ) -> Key:
        boxes = self._boxes(spans)
        program = BlockProgram(statement, spans, boxes, carry is not None)
        operands = {program.names[read]: self._window(read, box) for read, box in boxes.items()}
        operands |= program.numbers
        if carry is not None:
            operands[CARRY] = TaskRef(carry)
        role = "block" if statement is self.statement else "total"
        arguments = (program.text, self.builder.options | options, list(operands))
        return self._task(role, _blocks.run, *arguments, *operands.values())

    def _window(self, read: Node, box: Box) -> object:
        source = self.sources[read]
        if source is None:
            return self.builder.tensors[read.name]
        key = source._window(box, self.graph)
        if "padded" not in read.fits:
            return TaskRef(key)
        if source._layout.fill is None:
            raise InvalidValue(
                f"{read.name} is read outside its bounds, and its fill depends on values that are "
                "not computed yet; compute it first, or guard the read with where"
            )
        return TaskRef(self._task("pad", _blocks.with_fill, TaskRef(key), source._layout.fill))

    def _scan(self, cuts: tuple[Cuts, ...]) -> dict[Position, Key]:
        """Each block starts from a carry.

        That of a sum, minimum or maximum comes from the blocks' totals, so all can run at once.
        That of a product or a recurrence is the last step of the block before, since the product
        of a block's factors might overflow where no step does.
        """
        statement, scan = self.statement, self.statement.body
        axis = statement.indices.index(scan.indices[0])
        others = statement.indices[:axis] + statement.indices[axis + 1 :]
        total = Statement(statement.name, others, replace(scan, kind="reduce"))
        wider = {"dtype": _CARRY_TYPES[scan.dtype]} if scan.dtype in _CARRY_TYPES else {}
        keys: dict[Position, Key] = {}
        carries: dict[Position, Key] = {}
        for position in positions_of(cuts):
            line = position[:axis] + position[axis + 1 :]
            spans = self._spans(position)
            keys[position] = self._block(statement, spans, {}, carries.get(line))
            if scan.kind == "recurrence" or scan.name == "*":
                carry = self._task("carry", _blocks.last_step, TaskRef(keys[position]), axis)
            else:
                before = [carries[line]] if line in carries else []
                parts = [*before, self._block(total, spans, {})]
                carry = self._combine(scan.name, len(others), parts, wider)
            carries[line] = carry
        return keys
