"""Makes programs from values, for code that would otherwise paste text together.

>>> i, j, A, x = Index("i"), Index("j"), Symbol("A"), Symbol("x")
>>> builder = Builder()
>>> builder.define("y", i, call("tanh", reduce("sum", j, A(i, j) * x(j))))
>>> y = fibril.compute(builder.program, A=matrix, x=vector)
"""

from collections.abc import Sequence

from fibril._core import (
    Binding,
    Builder,
    Expression,
    Index,
    Symbol,
    argtopk,
    call,
    onto,
    reduce,
    scan,
    topk,
)

__all__ = ["Binding", "Builder", "Expression", "Index", "Symbol", "call", "reduce", "scan"]
__all__ += ["argtopk", "indices", "onto", "statement", "topk"]


def indices(count: int, stem: str = "i") -> list[Index]:
    """The indices i0, i1 and so on, for a rank that is not known ahead."""
    return [Index(f"{stem}{number}") for number in range(count)]


def statement(name: str, left: Sequence[Index | Binding], body: Expression | complex) -> str:
    """The program of the one statement `name(left) = body`."""
    builder = Builder()
    builder.define(name, left, body)
    return builder.program
