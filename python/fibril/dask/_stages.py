"""Breaks a statement into stages, each of which is right when it is run block by block."""

from collections.abc import Callable, Collection
from dataclasses import replace

from fibril.dask._tree import Index, Node, Number, Statement, read_of

# Calls that are 0 wherever these of their operands are unstored zeros.
_ZERO_WITH_ANY = ("*", "&")
_ZERO_WITH_FIRST = ("/", "//", "%", "<<", ">>")
_ZERO_WITH_ALL = {"+", "-", "|", "xor", "min", "max", "abs", "conj", "real", "imag", "floor"}
_ZERO_WITH_ALL |= {"ceil", "sqrt", "tanh", "sin", "erf", "gelu", "!=", "<", ">"}


def outer_reductions(body: Node) -> list[Node]:
    """Those over whose blocks the whole body can be run, and the results combined.

    They have one operation. A sum may stand in a product, which is linear in it.
    """

    def find(node: Node, operation: str) -> list[Node]:
        if node.kind == "reduce" and node.name == operation:
            return [node, *find(node.operands[0], operation)]
        if operation == "+" and (
            node.is_call("*") or (node.is_call("-") and not node.operands[1:])
        ):
            factors = [own for own in node.operands if not _is_better_stored(own, node)]
            return [found for factor in factors for found in find(factor, operation)]
        return []

    return find(body, body.name if body.kind == "reduce" else "+")


def _is_better_stored(factor: Node, product: Node) -> bool:
    """Whether it is a small sum that the product would repeat for other blocks."""
    is_repeated = not factor.free() or len(factor.free()) < len(product.free())
    return factor.kind == "reduce" and is_repeated and not _needs_its_guard(factor)


def hoist(statement: Statement, cut: Collection[Index], store: Callable[[Statement], str]) -> Node:
    """The body, less the parts that need all the blocks of a cut index and so must come first.

    `store` takes each such part, and returns its tensor's name. A reduction that is not outer and
    stays in the body runs over whole axes.
    """
    outer = [reduction.indices for reduction in outer_reductions(statement.body)]

    def must_leave(node: Node, is_guarded: bool) -> bool:
        if node.kind == "recurrence":
            return True
        if node.kind not in ("scan", "reduce") or not any(i in cut for i in node.indices):
            return False
        if node.kind == "scan":
            return True
        return node.indices not in outer and not (is_guarded and _needs_its_guard(node))

    def visit(node: Node, is_guarded: bool) -> Node:
        if node is not statement.body and must_leave(node, is_guarded):
            free = node.free()
            order = [i for i in statement.indices if i in free]
            indices = (*order, *(i for i in free if i not in order))
            return read_of(store(Statement(statement.name, indices, node)), node.dtype, indices)
        is_guarded |= node.is_call("where", *_ZERO_WITH_ANY, *_ZERO_WITH_FIRST)
        return replace(node, operands=tuple(visit(own, is_guarded) for own in node.operands))

    return visit(statement.body, False)


def _needs_its_guard(node: Node) -> bool:
    """Whether, computed at every coordinate, it might fail or be larger than any operand."""
    free = set(node.free())
    return node.can_fail or not any(free <= set(read.free()) for read in node.reads())


def vanishes(node: Node, blanks: dict[Node, Number]) -> bool:
    """Whether `node` is 0 throughout, given the value of each read that finds nothing stored."""
    if node.kind == "read":
        return blanks.get(node) == 0
    if node.kind == "reduce":
        is_empty = any(index.extent == 0 for index in node.indices)
        return not is_empty and vanishes(node.operands[0], blanks)
    if node.kind != "call":
        return False
    unstored = [vanishes(operand, blanks) for operand in node.operands]
    zero = [
        vanished or (operand.kind == "literal" and operand.value == 0)
        for vanished, operand in zip(unstored, node.operands, strict=True)
    ]
    if node.name in _ZERO_WITH_ANY:
        return any(unstored)
    if node.name in _ZERO_WITH_FIRST or node.name in (node.dtype, "checked_int32"):
        return unstored[0]
    if node.name == "where":
        return any(unstored) and zero[2] and (zero[0] or zero[1])
    if node.name in _ZERO_WITH_ALL:
        return any(unstored) and all(zero)
    return False
