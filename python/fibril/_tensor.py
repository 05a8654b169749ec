"""Gives the extension module's `Tensor` the members that are written in Python."""

# Operators take and give objects of many libraries.
# ruff: noqa: ANN401

import functools
import math
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy as np

from fibril import (
    _arithmetic,
    _core,
    _display,
    _dlpack,
    _export,
    _indexing,
    _linear_operator,
    _numpy_dispatch,
    _pickling,
)
from fibril._guards import is_instance
from fibril._interop import as_array, is_scipy_sparse, to_coo

_PLAIN_OPERANDS = (_core.Tensor, np.ndarray, np.generic, int, float, complex, list, tuple)


def is_operand(other: object) -> bool:
    """Lazy and labelled arrays are not: they have NumPy's protocol, and so their own operators."""
    if isinstance(other, _PLAIN_OPERANDS):
        return True
    if is_scipy_sparse(other) or is_instance(other, "sparse", "SparseArray"):
        return True
    if isinstance(other, str | bytes) or hasattr(other, "__array_ufunc__"):
        return False
    is_array = hasattr(other, "__array__") or hasattr(other, "__dlpack__")
    return is_array or isinstance(other, Number | Sequence)


def _operators(
    name: str,
    operation: Callable[[Any, Any], Any],
    spell: Callable[[Any, Any], tuple[str, object, str, str]],
) -> dict[str, object]:
    def general(left: object, right: object) -> Any:
        return operation(left, right) if is_operand(left) and is_operand(right) else NotImplemented

    takes_numbers = name not in ("pow", "matmul")  # An exponent may become part of the program.
    forward, reflected = _core.make_operator(general, spell, _arithmetic.finish, takes_numbers)
    return {f"__{name}__": forward, f"__r{name}__": reflected}


def _binary(
    name: str, ufunc: np.ufunc, operation: Callable[[Any, Any], Any] | None = None
) -> dict[str, object]:
    operation = operation or functools.partial(_arithmetic.elementwise, ufunc)
    return _operators(name, operation, functools.partial(_arithmetic.spell_elementwise, ufunc))


def _comparison(ufunc: np.ufunc) -> Callable[[_core.Tensor, object], Any]:
    """Python reflects a comparison by itself. If both sides decline `==`, it answers False."""

    def compare(self: _core.Tensor, other: object, /) -> Any:
        if is_operand(other):
            return _arithmetic.elementwise(ufunc, self, other)
        return ufunc(self, other) if getattr(other, "__array_ufunc__", None) else NotImplemented

    return compare


def _multiply(left: object, right: object) -> Any:
    """With the older matrix classes, `*` is the matrix product, as it is beside a NumPy array."""
    for own in (left, right):
        if isinstance(own, np.matrix) or is_instance(own, "scipy.sparse", "spmatrix"):
            is_scaled = any(_core.operand(each).ndim == 0 for each in (left, right))
            if not is_scaled:
                return _arithmetic.matmul(left, right)
    return _arithmetic.elementwise(np.multiply, left, right)


def _unary(ufunc: np.ufunc) -> Callable[[_core.Tensor], Any]:
    def apply(self: _core.Tensor) -> Any:
        """The function of each entry."""
        return _arithmetic.elementwise(ufunc, self)

    return apply


def _transpose(self: _core.Tensor, *axes: Any) -> _core.Tensor:
    """The tensor with its axes in this order, or else reversed."""
    return _indexing.transpose(self, axes[0] if len(axes) == 1 else axes or None)


_MEMBERS = {
    **_binary("add", np.add),
    **_binary("sub", np.subtract),
    **_binary("mul", np.multiply, _multiply),
    **_binary("truediv", np.divide),
    **_binary("pow", np.power),
    **_operators("matmul", _arithmetic.matmul, _arithmetic.spell_matmul),
    **{f"__{name}__": _comparison(own) for name, own in _arithmetic.COMPARISONS.items()},
    "__hash__": None,
    **_binary("and", np.bitwise_and),
    **_binary("or", np.bitwise_or),
    **_binary("xor", np.bitwise_xor),
    "__invert__": _unary(np.invert),
    "__neg__": _unary(np.negative),
    "__pos__": _unary(np.positive),
    "__abs__": _unary(np.absolute),
    "conj": _unary(np.conjugate),
    "real": property(functools.partial(_arithmetic.part, "real"), doc="Each entry's real part."),
    "imag": property(functools.partial(_arithmetic.part, "imag"), doc="Its imaginary part."),
    "sum": _arithmetic.total,
    "any": _arithmetic.any_of,
    "all": _arithmetic.all_of,
    "size": property(lambda self: math.prod(self.shape), doc="Entries, stored or not."),
    "T": property(_transpose),
    "transpose": _transpose,
    "__getitem__": _indexing.get_item,
    "__len__": _indexing.length,
    "__iter__": _indexing.iterate,
    "__contains__": None,  # by iterating, it would compare whole rows
    "__repr__": _display.to_text,
    "_repr_html_": _display.to_html,
    "__reduce__": _pickling.reduce,
    "__copy__": _core.Tensor.copy,
    "__array__": as_array,
    "__array_ufunc__": _numpy_dispatch.array_ufunc,
    "__array_function__": _numpy_dispatch.array_function,
    "__torch_function__": classmethod(_export.torch_function),
    "__dlpack__": _dlpack.to_dlpack,
    "__dlpack_device__": _dlpack.dlpack_device,
    "to_coo": to_coo,
    "to_scipy": _export.to_scipy,
    "to_torch": _export.to_torch,
    "to_pydata": _export.to_pydata,
    "matvec": _linear_operator.matvec,
    "rmatvec": _linear_operator.rmatvec,
    "rmatmat": _linear_operator.rmatvec,
}


def add_members() -> None:
    for name, member in _MEMBERS.items():
        setattr(_core.Tensor, name, member)
