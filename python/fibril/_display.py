"""How a tensor shows itself at a prompt and in a notebook."""

import html
import math
import textwrap

import numpy as np

from fibril import _core
from fibril._indexing import select

_SHOWN_ENTRIES = 6
_SHOWN_DENSE_VALUES = 100
# NumPy shows the ends of every axis, which for many axes are too many values.
_SHOWN_RANK = 4


def _printable(tensor: _core.Tensor) -> _core.Tensor:
    """In a type that NumPy has."""
    return tensor.astype("float32") if tensor._dtype_name == "bfloat16" else tensor


def _dense_lines(tensor: _core.Tensor) -> str:
    if tensor.ndim > _SHOWN_RANK and tensor.nnz > _SHOWN_DENSE_VALUES:
        return ""
    return np.array2string(_printable(tensor).to_numpy(), threshold=_SHOWN_DENSE_VALUES)


def _sparse_lines(tensor: _core.Tensor) -> str:
    whole = [range(size) for size in tensor.shape]
    first = select(tensor, whole, range(tensor.ndim), "coo", _SHOWN_ENTRIES)
    coords, values = _printable(first).to_coo()
    places = [str(place) for place in coords.T.tolist()]
    width = max(map(len, places), default=0)
    lines = [f"{place:{width}}  {value!s}" for place, value in zip(places, values, strict=True)]
    if tensor.nnz > first.nnz:
        share = 100 * tensor.nnz / math.prod(tensor.shape)
        lines.append(f"... {share:.3g}% of the entries are stored")
    return "\n".join(lines)


def to_text(self: _core.Tensor) -> str:
    """The line of `str`, and under it some values."""
    if self.ndim == 0 or self.nnz == 0:
        return str(self)
    lines = _dense_lines(self) if self._is_dense else _sparse_lines(self)
    return f"{self}\n{textwrap.indent(lines, '  ')}".rstrip()


def to_html(self: _core.Tensor) -> str:
    """The text, and for a sparse tensor a picture of where its entries are."""
    picture = "" if self._is_dense else self._svg()
    return f"<div><pre>{html.escape(to_text(self))}</pre>{picture}</div>"
