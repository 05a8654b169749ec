"""Tensors as the objects of SciPy, PyTorch and pydata/sparse.

A sparse one always has its own indices, which its library may edit. Since the library moves the
values as it does so, it has its own values too, unless the caller asks to share them.
"""

# Objects of optional libraries have no types that we could name.
# ruff: noqa: ANN401

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fibril import _core
from fibril._errors import InvalidType, InvalidValue
from fibril._interop import as_bits, diagonals_of, whole_blocks

_COMPRESSED = {"ds": "csr", "ds:1,0": "csc"}


def _shares(tensor: _core.Tensor, copy: bool | None, is_possible: bool) -> bool:
    """Whether to share the values of a sparse result."""
    shares = copy is not None and not copy
    if shares and not is_possible:
        raise InvalidValue(
            f"copy=False, but the values of {tensor} must be converted; leave copy out, or share "
            "those of its asformat('csr')"
        )
    return shares


def _padded_diagonals(tensor: _core.Tensor) -> tuple[NDArray[Any], list[int]]:
    """SciPy's data and offsets, in which every diagonal has an item for each column."""
    diagonals = list(diagonals_of(tensor))
    data = np.zeros((len(diagonals), tensor.shape[1]), tensor.dtype)
    for row, (_, span, values) in zip(data, diagonals, strict=True):
        row[span] = values
    return data, [offset for offset, _, _ in diagonals]


def to_scipy(self: _core.Tensor, *, copy: bool | None = None) -> Any:
    """A SciPy sparse array in the nearest format. `copy=False` shares CSR, CSC or BSR values."""
    if self.fill != 0:
        raise InvalidValue(f"SciPy has no place for the fill {self.fill}; use to_coo or to_numpy")
    if self.ndim == 0 or self.dtype.name in ("float16", "bfloat16"):
        raise InvalidType(f"SciPy's sparse arrays cannot hold {self}")
    sparse = importlib.import_module("scipy.sparse")
    block = whole_blocks(self)
    shares = _shares(self, copy, bool(block) or self.format in _COMPRESSED)
    if self.format.startswith("dia"):
        return sparse.dia_array(_padded_diagonals(self.asformat("dia")), shape=self.shape)
    if not block and (self.ndim != 2 or self.format[:2] in ("co", "ss")):
        coords, values = (self.asformat("csf") if self._is_dense else self).to_coo()
        return sparse.coo_array((values, tuple(coords)), shape=self.shape)
    layout = "bsr" if block else _COMPRESSED.get(self.format, "csr")
    values, indices, bounds = (self if block else self.asformat(layout))._compressed_arrays()
    values = (values if shares else values.copy()).reshape(-1, *block)
    make = getattr(sparse, f"{layout}_array")
    return make((values, indices.copy(), bounds.copy()), shape=self.shape)


def _suits_torch(array: NDArray[Any]) -> bool:
    """PyTorch has no read-only tensors and no negative strides."""
    return array.flags.writeable and min(array.strides, default=0) >= 0


def _torch_values(torch: Any, array: NDArray[Any], dtype: str, shares: bool) -> Any:
    array = array if shares and _suits_torch(array) else array.copy("K")
    return torch.from_numpy(array).view(getattr(torch, dtype))


def as_torch(tensor: _core.Tensor, shares: bool = True) -> Any:
    """With `shares`, over the same values where it can be: for a result that nothing else holds."""
    torch = importlib.import_module("torch")
    bits, dtype = as_bits(tensor), tensor._dtype_name
    if tensor._is_dense:
        return _torch_values(torch, bits.to_numpy(), dtype, shares)
    if tensor.fill != 0:
        raise InvalidValue(
            f"PyTorch has no place for the fill {tensor.fill}; use to_coo or to_numpy"
        )
    block = whole_blocks(tensor)
    layout = "bsr" if block else _COMPRESSED.get(tensor.format)
    if layout is None:
        coords, values = bits.asformat("coo").to_coo()
        parts = (torch.from_numpy(coords), _torch_values(torch, values, dtype, True))
        return torch.sparse_coo_tensor(
            *parts, tensor.shape, is_coalesced=True, check_invariants=False
        )
    values, indices, bounds = bits._compressed_arrays()
    return torch.sparse_compressed_tensor(
        torch.from_numpy(bounds.astype(np.int64)),
        torch.from_numpy(indices.astype(np.int64)),
        _torch_values(torch, values.reshape(-1, *block), dtype, shares),
        tensor.shape,
        layout=getattr(torch, f"sparse_{layout}"),
        check_invariants=False,
    )


def to_torch(self: _core.Tensor, *, copy: bool | None = None) -> Any:
    """A PyTorch tensor in the nearest layout: a view if dense, and a copy if sparse.

    `copy=True` always copies, and `copy=False` shares the values or refuses.
    """
    if copy is None or copy:
        return as_torch(self, self._is_dense and not copy)
    _shares(self, copy, self._is_dense or bool(whole_blocks(self)) or self.format in _COMPRESSED)
    bits = as_bits(self)
    if not _suits_torch(bits.to_numpy() if self._is_dense else bits._compressed_arrays()[0]):
        raise InvalidValue(
            "copy=False, but PyTorch has no read-only tensors and no negative strides; leave "
            "copy out"
        )
    return as_torch(self)


def torch_function(
    cls: type, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: object = None
) -> Any:
    """Lets a mask index PyTorch's tensors, which would take its rows for an index each."""
    if getattr(function, "__name__", "") not in ("__getitem__", "__setitem__"):
        return NotImplemented

    def convert(item: Any) -> Any:
        if isinstance(item, tuple | list):
            return type(item)(map(convert, item))
        return as_torch(_core.tensor(np.asarray(item))) if isinstance(item, cls) else item

    return function(*map(convert, args))


def to_pydata(self: _core.Tensor, *, copy: bool | None = None) -> Any:
    """A pydata/sparse array with the same fill: GCXS from CSR and CSC, and otherwise COO.

    `copy=False` shares the values of CSR or CSC.
    """
    sparse = importlib.import_module("sparse")
    fill = self.dtype.type(self.fill)
    shares = _shares(self, copy, self.format in _COMPRESSED)
    if self.ndim == 0:
        return sparse.COO.from_numpy(self.to_numpy().copy(), fill_value=fill)
    if self.format in _COMPRESSED:
        values, indices, bounds = self._compressed_arrays()
        values = values if shares else values.copy()
        arrays = (values, indices.astype(np.intp), bounds.astype(np.intp))
        outer = 0 if self.format == "ds" else 1
        return sparse.GCXS(arrays, self.shape, compressed_axes=(outer,), fill_value=fill)
    coords, values = self.asformat("coo").to_coo()
    return sparse.COO(
        coords, values, self.shape, has_duplicates=False, sorted=True, fill_value=fill
    )
