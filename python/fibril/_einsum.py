"""NumPy's einsum, as a program of the language."""

import operator
import string
from collections.abc import Sequence
from typing import Any

from fibril import _core
from fibril._errors import InvalidValue

_LABELS = string.ascii_uppercase + string.ascii_lowercase


def _term(labels: Any) -> str:  # noqa: ANN401
    """The subscripts for a list of axis numbers."""
    try:
        numbers = [label if label is ... else operator.index(label) for label in labels]
    except TypeError:
        raise InvalidValue("einsum: each operand needs a list of axis numbers after it") from None
    if any(number is not ... and not 0 <= number < len(_LABELS) for number in numbers):
        raise InvalidValue(f"einsum: axis numbers must be from 0 to {len(_LABELS) - 1}")
    return "".join("..." if number is ... else _LABELS[number] for number in numbers)


def _from_sublists(arguments: Sequence[object]) -> tuple[str, list[object]]:
    """The subscripts and operands of `einsum(A, [0, 1], x, [1], [0])`."""
    paired = len(arguments) // 2 * 2
    subscripts = ",".join(_term(labels) for labels in arguments[1:paired:2])
    if paired < len(arguments):
        subscripts += "->" + _term(arguments[-1])
    return subscripts, list(arguments[:paired:2])


def read_arguments(arguments: Sequence[object]) -> tuple[str, list[object]]:
    """The subscripts and operands, in either of NumPy's forms."""
    if len(arguments) < 2:
        raise InvalidValue("einsum needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0], list(arguments[1:])
    return _from_sublists(arguments)


def einsum(*arguments: object, optimize: object = None, **options: object) -> _core.Tensor:
    """NumPy's einsum over dense and sparse operands, with the options of `compute`.

    The planner always chooses the contraction order, so `optimize` is accepted and ignored. As in
    NumPy, the axes of a result may lie in any order in memory, unless `format` is given.
    """
    program, named = _core.translate_einsum(*read_arguments(arguments))
    is_free = options.get("format") is None and options.get("out") is None
    if is_free and any(operand.ndim > 2 for operand in named.values()):
        options["format"] = "any"
    result: _core.Tensor = _core.compute(program, **named, **options)
    return result
