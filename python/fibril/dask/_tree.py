"""A checked program, with every sum and cast explicit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Number = bool | int | float | complex


@dataclass(frozen=True, eq=False)
class Index:
    """Bound in one place. No other index of its statement has its name."""

    name: str
    extent: int


@dataclass(frozen=True)
class Node:
    """The members are those of `Outline::Node` in <fibril/outline.hpp>."""

    kind: str
    name: str
    dtype: str
    operands: tuple["Node", ...] = ()
    indices: tuple[Index, ...] = ()
    fits: tuple[str, ...] = ()
    value: Number = 0
    can_fail: bool = False

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.name in names

    def walk(self) -> Iterator["Node"]:
        """Parents come first."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def free(self) -> tuple[Index, ...]:
        """The indices that it uses and does not reduce, in the order of their first use."""
        reduced = {i for node in self.walk() if node.kind == "reduce" for i in node.indices}
        used = dict.fromkeys(index for node in self.walk() for index in node.indices)
        return tuple(index for index in used if index not in reduced)

    def reads(self) -> list["Node"]:
        """Each once."""
        return list(dict.fromkeys(node for node in self.walk() if node.kind == "read"))


@dataclass(frozen=True)
class Statement:
    name: str
    indices: tuple[Index, ...]
    body: Node
    is_sparse: bool = True
    fill: Number | None = None


def read_of(name: str, dtype: str, indices: tuple[Index, ...]) -> Node:
    subscripts = tuple(Node("index", "", "int64", indices=(index,)) for index in indices)
    return Node("read", name, dtype, subscripts, fits=("exact",) * len(indices))


def load_statement(row: tuple[Any, ...], outline: dict[str, Any]) -> Statement:
    """From an item of `_core.outline`'s statements."""
    taken: set[str] = set()

    def bind(numbers: list[int]) -> dict[int, Index]:
        bound = {}
        for number in numbers:
            name = outline["index_names"][number]
            while name in taken:
                name += "_"
            taken.add(name)
            bound[number] = Index(name, outline["extents"][number])
        return bound

    def load(node: tuple[Any, ...], scope: dict[int, Index]) -> Node:
        kind, name, dtype, value, numbers, operands, fits, can_fail = node
        if kind == "reduce":
            scope = scope | bind(numbers)
        loaded = tuple(load(operand, scope) for operand in operands)
        indices = tuple(scope[number] for number in numbers)
        return Node(kind, name, dtype, loaded, indices, tuple(fits), value, can_fail)

    name, numbers, body, is_sparse, fill = row
    left = bind(numbers)
    return Statement(name, tuple(left.values()), load(body, left), is_sparse, fill)
