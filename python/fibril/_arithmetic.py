"""NumPy's arithmetic, with its broadcasting and its result types, as programs of the language."""

# A result is a tensor, or a NumPy scalar if it has no axes.
# ruff: noqa: ANN401

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fibril import _core
from fibril._errors import InvalidType, InvalidValue
from fibril._indexing import checked_axes, is_padded
from fibril._interop import as_tuple, numpy_dtype
from fibril.builder import Index, Symbol, call, indices, statement

Shape = tuple[int, ...]

_A, _B = Symbol("A"), Symbol("B")

COMPARISONS: dict[str, np.ufunc] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}

# As the language spells them.
FORMULAS: dict[np.ufunc, str] = {
    np.add: "+",
    np.subtract: "-",
    np.multiply: "*",
    np.divide: "/",
    np.power: "**",
    np.negative: "-",
    np.positive: "",
    np.absolute: "abs",
    np.conjugate: "conj",
    np.sqrt: "sqrt",
    np.exp: "exp",
    np.log: "log",
    np.sin: "sin",
    np.cos: "cos",
    np.tanh: "tanh",
    np.log1p: "log1p",
    np.expm1: "expm1",
    np.log2: "log2",
    np.log10: "log10",
    np.tan: "tan",
    np.arcsin: "asin",
    np.arccos: "acos",
    np.arctan: "atan",
    np.arctan2: "atan2",
    np.sinh: "sinh",
    np.cosh: "cosh",
    np.floor: "floor",
    np.ceil: "ceil",
    np.rint: "round",
    np.sign: "sign",
    np.minimum: "min",
    np.maximum: "max",
    np.isnan: "isnan",
    np.isinf: "isinf",
    np.equal: "==",
    np.not_equal: "!=",
    np.less: "<",
    np.less_equal: "<=",
    np.greater: ">",
    np.greater_equal: ">=",
    np.bitwise_and: "&",
    np.bitwise_or: "|",
    np.bitwise_xor: "xor",
    np.invert: "~",
}

_LONGEST_PRODUCT = 8
_COMPARING = frozenset(COMPARISONS.values())
# The language widens a sum of these, unless the `dtype` option names its type.
NARROW_INTEGERS = frozenset(("int8", "int16", "int32", "uint8", "uint16", "uint32"))


def _broadcast(operation: str, shapes: Sequence[Shape]) -> tuple[list[Index], list[list[Any]]]:
    """The result's indices, and each operand's subscripts. A stretched axis is read at 0."""
    left = indices(max(map(len, shapes)))
    subscripts: list[list[Any]] = [[] for _ in shapes]
    for axis, index in enumerate(left, start=-len(left)):
        sizes = {shape[axis] for shape in shapes if len(shape) >= -axis}
        if len(sizes - {1}) > 1:
            listed = " and ".join(map(str, shapes))
            raise InvalidValue(f"{operation}: the shapes {listed} do not broadcast")
        for shape, own in zip(shapes, subscripts, strict=True):
            if len(shape) >= -axis:
                own.append(0 if shape[axis] == 1 and len(sizes) > 1 else index)
    return left, subscripts


@functools.lru_cache(maxsize=1024)
def _loop_types(ufunc: np.ufunc, *kinds: str | type) -> tuple[str, str]:
    """The type that NumPy converts the operands to, and that of its result."""
    dtypes = [numpy_dtype(kind) if isinstance(kind, str) else kind for kind in kinds]
    try:
        resolved = ufunc.resolve_dtypes((*dtypes, None))
    except TypeError:
        listed = " and ".join(kind if isinstance(kind, str) else kind.__name__ for kind in kinds)
        raise InvalidType(f"{ufunc.__name__} is not defined on {listed}") from None
    return resolved[0].name, resolved[-1].name


def _is_weak(operand: object) -> bool:
    return type(operand) in (int, float, complex)


def _typed_number(number: object, dtype: str) -> _core.Tensor:
    try:
        return _core.operand(np.array(number, dtype))
    except OverflowError:
        raise InvalidValue(f"{number} is not a value of {dtype}") from None


def keywords_for(tensors: Sequence[Any], dtype: str, names_type: bool = False) -> dict[str, object]:
    """For a program of A and B, which reads them as `dtype`."""
    keywords: dict[str, object] = dict(zip("AB", tensors, strict=False))
    if names_type or any(tensor._dtype_name != dtype for tensor in tensors):
        keywords["dtype"] = dtype
    return keywords


def _run(program: str, keywords: dict[str, object], dtype: str) -> Any:
    return finish(_core.compute(program, **keywords), dtype, keywords["A"])


def finish(result: _core.Tensor, dtype: str, left: object = None) -> Any:
    """A program's result as NumPy would give it. As in SciPy, CSR on the left never gives CSC."""
    if isinstance(left, _core.Tensor) and not left._is_dense and left.format == "ds":
        result = result.asformat("csr") if result.format == "ds:1,0" else result
    if result._dtype_name != dtype:
        result = result.astype(dtype)
    if not result.ndim:
        return result._at(())
    if dtype != "bool" or result._is_dense:
        return result
    # A sparse mask stores only the entries that differ from its fill, so that `nnz` counts them.
    return result.asformat("csr") if is_padded(result) else result.prune()


@functools.lru_cache(maxsize=1024)
def _elementwise_program(operation: str, spelling: str, *shapes: Shape) -> str:
    left, subscripts = _broadcast(operation, shapes)
    reads = [Symbol(name)(*own) for name, own in zip("ABC", subscripts, strict=False)]
    return statement("R", left, call(spelling, *reads) if spelling else reads[0])


@functools.lru_cache(maxsize=1024)
def _power_program(rank: int, exponent: int) -> str:
    left = indices(rank)
    return statement("R", left, _A(*left) ** exponent)


def as_held(operand: object) -> Any:
    """A tensor, or a Python number as it is."""
    return operand if _is_weak(operand) else _core.operand(operand)


def _comparable(held: Sequence[Any]) -> list[Any]:
    """Every value of an integer type is on one side of a number outside it, as of an infinity."""
    typed = [own._dtype_name for own in held if not _is_weak(own)]
    if typed[0] != "bool" and "int" not in typed[0]:
        return list(held)
    limits = np.iinfo("int64" if typed[0] == "bool" else typed[0])
    return [
        (math.inf if own > 0 else -math.inf)
        if type(own) is int and not limits.min <= own <= limits.max
        else own
        for own in held
    ]


def spell(ufunc: np.ufunc, held: Sequence[Any]) -> tuple[str, dict[str, object], str]:
    """The program for one of `FORMULAS`, its keywords, and the type that NumPy's result has.

    An operand is a Python number, or has a tensor's `shape` and `_dtype_name`.
    """
    compares = ufunc in _COMPARING
    held = _comparable(held) if compares else held
    kinds: list[Any] = [type(own) if _is_weak(own) else own._dtype_name for own in held]
    working, result = _loop_types(ufunc, *kinds)
    tensors = [_typed_number(own, working) if _is_weak(own) else own for own in held]
    keywords = keywords_for(tensors, working)
    if compares and "int" in working:
        keywords.pop("dtype", None)  # No type holds int64 and uint64, which compare by value.
    shapes = [own.shape for own in tensors]
    if ufunc is np.power and type(held[1]) is int and 1 < held[1] <= _LONGEST_PRODUCT:
        del keywords["B"]  # As a literal, the exponent makes a product.
        return _power_program(len(shapes[0]), held[1]), keywords, result
    return _elementwise_program(ufunc.__name__, FORMULAS[ufunc], *shapes), keywords, result


def elementwise(ufunc: np.ufunc, *operands: object) -> Any:
    """One of `FORMULAS` on broadcast operands."""
    return _run(*spell(ufunc, list(map(as_held, operands))))


def result_type(held: Sequence[Any]) -> str:
    """The type to which NumPy promotes tensors and Python numbers."""
    return np.result_type(*(own if _is_weak(own) else own.dtype for own in held)).name


def call_on(name: str, conditions: list[_core.Tensor], held: Sequence[Any], dtype: str) -> Any:
    """The language's function `name` of broadcast conditions, and then of values of `dtype`."""
    tensors = conditions + [
        _typed_number(own, dtype) if _is_weak(own) else own.astype(dtype, copy=False)
        for own in held
    ]
    program = _elementwise_program(name, name, *(own.shape for own in tensors))
    return _run(program, dict(zip("ABC", tensors, strict=True)), dtype)


def spell_elementwise(ufunc: np.ufunc, left: object, right: object) -> tuple[str, object, str, str]:
    """As `_core.make_operator` needs it."""
    held = [as_held(left), as_held(right)]
    program, keywords, result = spell(ufunc, held)
    number: Any = keywords["A" if _is_weak(left) else "B"]
    return program, keywords.get("dtype"), number._dtype_name, result


def part(name: str, tensor: _core.Tensor) -> Any:
    """The `real` or the `imag` part of each entry."""
    if name == "real" and not tensor._dtype_name.startswith("complex"):
        return tensor
    return _core.compute(_elementwise_program(name, name, tensor.shape), A=tensor)


@functools.lru_cache(maxsize=1024)
def _matmul_program(a: Shape, b: Shape) -> str:
    if not a or not b:
        raise InvalidValue("matmul: an operand is a scalar; use * to scale")
    if a[-1] != b[-2:][0]:
        raise InvalidValue(f"matmul: the inner sizes of the shapes {a} and {b} differ")
    batch, (left, right) = _broadcast(f"matmul of {a} and {b}", (a[:-2], b[:-2]))
    row = [Index("i")] if len(a) > 1 else []
    column = [Index("j")] if len(b) > 1 else []
    k = Index("k")
    return statement("R", batch + row + column, _A(*left, *row, k) * _B(*right, k, *column))


def _product_keywords(a: _core.Tensor, b: _core.Tensor) -> tuple[dict[str, object], str]:
    """With the type of NumPy's result."""
    dtype, result = _loop_types(np.multiply, a._dtype_name, b._dtype_name)
    # Bytes multiply fastest into int32, whose low bits are the wrapped total that NumPy gives.
    dtype = "int32" if dtype in ("int8", "uint8") else dtype
    return keywords_for((a, b), dtype, dtype in NARROW_INTEGERS), result


def matmul(left: object, right: object) -> Any:
    """NumPy's `matmul`: axes before the last two are a batch, and broadcast."""
    a, b = _core.operand(left), _core.operand(right)
    return _run(_matmul_program(a.shape, b.shape), *_product_keywords(a, b))


def spell_matmul(left: object, right: object) -> tuple[str, object, str, str]:
    """As `_core.make_operator` needs it."""
    a, b = _core.operand(left), _core.operand(right)
    keywords, result = _product_keywords(a, b)
    return _matmul_program(a.shape, b.shape), keywords.get("dtype"), result, result


def _paired_axes(axes: Any, a: _core.Tensor, b: _core.Tensor) -> tuple[Shape, Shape]:
    if isinstance(axes, int | np.integer) and axes >= 0:
        axes = (range(-axes, 0), range(axes))
    if len(as_tuple(axes)) != 2:
        raise InvalidValue(f"tensordot: axes must be a count or a pair of lists, not {axes!r}")
    left = checked_axes("tensordot", axes[0], a.ndim)
    right = checked_axes("tensordot", axes[1], b.ndim)
    if [a.shape[axis] for axis in left] != [b.shape[axis] for axis in right]:
        raise InvalidValue(
            f"tensordot: axes {left} of {a.shape} and {right} of {b.shape} differ in size"
        )
    return left, right


@functools.lru_cache(maxsize=1024)
def _tensordot_program(ranks: tuple[int, int], first: Shape, second: Shape) -> str:
    left, right = indices(ranks[0]), indices(ranks[1], "j")
    free = [index for axis, index in enumerate(left) if axis not in first]
    free += [index for axis, index in enumerate(right) if axis not in second]
    for own, other in zip(first, second, strict=True):
        right[other] = left[own]
    return statement("R", free, _A(*left) * _B(*right))


def tensordot(a: object, b: object, axes: int | Sequence[int | Sequence[int]] = 2) -> _core.Tensor:
    """NumPy's `tensordot`, over dense and sparse operands."""
    first, second = _core.operand(a), _core.operand(b)
    program = _tensordot_program((first.ndim, second.ndim), *_paired_axes(axes, first, second))
    return _core.operand(_run(program, *_product_keywords(first, second)))
