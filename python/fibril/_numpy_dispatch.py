"""NumPy's functions on tensors. To them, a dense tensor is an array."""

# NumPy's protocols pass on whatever the caller gave.
# ruff: noqa: ANN401

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from fibril import _arithmetic, _core
from fibril._guards import require_unmasked_out

_PLAIN_ARRAY = np.empty(0)
_REDUCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _arithmetic.total,
    np.any: _arithmetic.any_of,
    np.all: _arithmetic.all_of,
}
# NumPy's code hands these to a member of the same name, which would give a tensor.
_DELEGATED = {*_REDUCTIONS, np.transpose, np.moveaxis, np.rollaxis, np.real, np.imag}


def _is_sparse(operand: object) -> bool:
    return isinstance(operand, _core.Tensor) and not operand._is_dense


def _as_array(operand: Any) -> Any:
    """Refuses a sparse tensor, but for a mask."""
    return np.asarray(operand) if isinstance(operand, _core.Tensor) else operand


def _as_out(out: Any) -> Any:
    if isinstance(out, _core.Tensor):
        out._announce_write()
        return np.asarray(out, copy=False)
    return out


def _unless_sparse(operand: Any) -> Any:
    return operand if _is_sparse(operand) else _as_array(operand)


def _on_sparse(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any) -> Any:
    if ufunc is np.matmul:
        result = _arithmetic.matmul(*inputs)
    else:
        result = _arithmetic.elementwise(ufunc, *inputs)
    if out is None:
        return result
    require_unmasked_out(out, "out")
    np.copyto(_as_out(out), _core.operand(result).to_numpy())
    return out


def array_ufunc(
    self: _core.Tensor, ufunc: np.ufunc, method: str, /, *inputs: Any, **keywords: Any
) -> Any:
    """With a sparse operand, the functions that the language has run as programs."""
    is_known = method == "__call__" and (ufunc is np.matmul or ufunc in _arithmetic.FORMULAS)
    if is_known and any(map(_is_sparse, inputs)) and keywords.keys() <= {"out"}:
        return _on_sparse(ufunc, inputs, keywords.get("out", (None,))[0])
    keywords = {name: _as_array(value) for name, value in keywords.items()}
    if "out" in keywords:
        keywords["out"] = tuple(map(_as_out, keywords["out"]))
    return getattr(ufunc, method)(*map(_as_array, inputs), **keywords)


def array_function(
    self: _core.Tensor,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    /,
) -> Any:
    """NumPy's own code, but for the reductions of a sparse tensor."""
    if function in _REDUCTIONS and arguments and _is_sparse(arguments[0]):
        return _REDUCTIONS[function](*arguments, **keywords)
    if function in _DELEGATED:
        arguments = tuple(map(_unless_sparse, arguments))
        keywords = {name: _unless_sparse(value) for name, value in keywords.items()}
    others = [kind for kind in types if kind is not _core.Tensor]
    return _PLAIN_ARRAY.__array_function__(function, others, arguments, keywords)
