"""The program that computes one block of a statement from windows of its operands."""

import math
from collections.abc import Mapping

import numpy as np

from fibril._interop import numpy_dtype
from fibril.dask._grid import Box
from fibril.dask._tree import Index, Node, Statement
from fibril.dask._windows import Spans

CARRY = "carry"
_REDUCTIONS = {"+": "sum", "*": "prod", "min": "min", "max": "max", "|": "any", "&": "all"}
_SCANS = {"+": "cumsum", "*": "cumprod", "min": "cummin", "max": "cummax"}
_SCANS |= {"|": "cummax", "&": "cummin"}
_LARGEST_LITERAL = 2**63 - 1


def apply(name: str, operands: list[str]) -> str:
    if name.isidentifier():
        return f"{name}({', '.join(operands)})"
    return f"({name}{operands[0]})" if len(operands) == 1 else f"({f' {name} '.join(operands)})"


def combination(operation: str, rank: int, count: int) -> tuple[str, list[str]]:
    """A program that combines `count` tensors entry by entry, and its inputs."""
    subscripts = ",".join(f"i{axis}" for axis in range(rank))
    names = [f"part{number}" for number in range(count)]
    body = f"{names[0]}({subscripts})"
    for name in names[1:]:
        body = apply(operation, [body, f"{name}({subscripts})"])
    return f"total{f'({subscripts})' if rank else ''} = {body}", names


class BlockProgram:
    """Indices count from the block's corner. Blocks share one text where subscripts are plain.

    Each read has an operand of its own in `names`, since two may see different windows. `numbers`
    has the other operands. If `is_carried`, the top scan starts from the operand `CARRY`.
    """

    def __init__(
        self, statement: Statement, spans: Spans, boxes: Mapping[Node, Box], is_carried: bool
    ) -> None:
        self.names = {read: f"{read.name}_{number}" for number, read in enumerate(boxes)}
        self.numbers: dict[str, object] = {}
        self._spans = spans
        self._boxes = boxes
        self._left = statement.indices
        self._carried = statement.body if is_carried else None
        self._implied = _implied_extents(statement.body)
        left = ",".join(self._bind(index) for index in statement.indices)
        self.text = f"block{f'({left})' if left else ''} = {self._value(statement.body)}"

    def _span(self, index: Index) -> tuple[int, int]:
        return self._spans.get(index, (0, index.extent))

    def _bind(self, index: Index) -> str:
        start, stop = self._span(index)
        return index.name if index in self._implied else f"{index.name}:{stop - start}"

    def _number(self, value: object) -> str:
        name = f"number{len(self.numbers)}"
        self.numbers[name] = value
        return f"{name}()"

    def _value(self, node: Node) -> str:
        match node.kind:
            case "literal":
                return self._literal(node)
            case "index":
                (index,) = node.indices
                if index not in self._spans:
                    return f"index({index.name})"
                return f"(index({index.name}) + {self._number(self._spans[index][0])})"
            case "read":
                axes = zip(node.operands, node.fits, self._boxes[node], strict=True)
                subscripts = (self._subscript(own, fit, span[0]) for own, fit, span in axes)
                return f"{self.names[node]}({','.join(subscripts)})"
        operands = [self._value(operand) for operand in node.operands]
        if node.kind in ("reduce", "scan") and "int" in node.dtype:
            operands = [apply(node.dtype, operands)]  # A cast as the body names a sum's type.
        match node.kind:
            case "call":
                return apply(node.name, operands)
            case "reduce":
                return apply(_REDUCTIONS[node.name], [*map(self._bind, node.indices), *operands])
            case "scan":
                return self._scan(node, operands[0])
        return self._recurrence(node, *operands)

    def _literal(self, node: Node) -> str:
        value = node.value
        if isinstance(value, complex) or (isinstance(value, int) and abs(value) > _LARGEST_LITERAL):
            return self._number(np.array(value, numpy_dtype(node.dtype)))
        if isinstance(value, float) and not math.isfinite(value):
            # In a subscript, the names inf and nan would be indices.
            return f"{node.dtype}({0 if math.isnan(value) else math.copysign(1, value)} / 0.0)"
        return f"{node.dtype}({int(value) if isinstance(value, bool) else value!r})"

    def _subscript(self, subscript: Node, fit: str, start: int) -> str:
        if fit == "exact":
            return subscript.indices[0].name
        if fit == "lookup":
            return f"int64({self._value(subscript)})"  # The cast keeps it a lookup.
        return self._affine(subscript) + (f" - {start}" if start else "")

    def _affine(self, node: Node) -> str:
        """Only literals keep a subscript from being a lookup, so the corner is in the text."""
        if node.kind == "literal":
            return f"({node.value})"
        if node.kind == "index":
            name, (start, _) = node.indices[0].name, self._span(node.indices[0])
            return f"({name} + {start})" if start else name
        return apply(node.name, [self._affine(operand) for operand in node.operands])

    def _carry(self, along: Index) -> str:
        return f"{CARRY}({','.join(index.name for index in self._left if index is not along)})"

    def _scan(self, node: Node, body: str) -> str:
        (along,) = node.indices
        scan = _SCANS[node.name]
        if node is not self._carried:
            return f"{scan}({along.name}, {body})"
        if node.name == "*":
            # The block's own product might overflow where the running one does not.
            is_first = f"index({along.name}) == 0"
            first = f"{self._carry(along)} * {_stored(body, is_first)}"
            return f"{scan}({along.name}, where({is_first}, {first}, {body}))"
        carry = apply(node.dtype, [self._carry(along)])
        return apply(node.name, [carry, f"{scan}({along.name}, {body})"])

    def _recurrence(self, node: Node, factor: str, term: str) -> str:
        (along,) = node.indices
        steps = ",".join(i.name + ("-1" if i is along else "") for i in self._left)
        if node is self._carried:
            is_first = f"index({along.name}) == 0"
            first = f"{_stored(factor, is_first)} * {self._carry(along)} + {term}"
            term = f"where({is_first}, {first}, {term})"
            factor = f"where({is_first}, {node.dtype}(0), {factor})"
        return f"{factor} * block({steps}) + {term}"


def _stored(factor: str, is_first: str) -> str:
    """`factor` at the first step, where an unstored zero must not cancel an infinite carry."""
    return f"where({is_first}, {factor}, true)"


def _implied_extents(body: Node) -> set[Index]:
    """The indices that get their extents from the windows, so that the text need not state them."""
    plain: set[Index] = set()
    stated: set[Index] = set()
    for read in body.reads():
        for subscript, fit in zip(read.operands, read.fits, strict=True):
            if fit == "exact":
                plain.add(subscript.indices[0])
            else:
                stated.update(index for node in subscript.walk() for index in node.indices)
    return plain - stated
