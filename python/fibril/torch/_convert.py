"""The operands, results and gradients of differentiable programs, between the two libraries."""

import numpy as np
import torch

from fibril import _core
from fibril._export import as_torch
from fibril._interop import as_bits, from_bits


def from_torch(name: str, value: object) -> _core.Tensor:
    """An operand. Dense floats skip the general conversion, which outlasts a small kernel."""
    if isinstance(value, torch.Tensor):
        is_dense = value.is_cpu and value.layout == torch.strided
        is_float = value.dtype in (torch.float32, torch.float64)
        value = value.numpy(force=True) if is_dense and is_float else value.detach()
    return _core.as_operand(name, value)


def snapshot(tensor: _core.Tensor) -> _core.Tensor:
    """A copy. One of a broadcast array repeats its values as that does."""
    if not tensor._is_dense or tensor.ndim == 0:
        return tensor.copy()
    values = as_bits(tensor).to_numpy()
    if 0 not in values.strides:
        return tensor.copy()
    distinct = values[tuple(slice(None if stride else 1) for stride in values.strides)]
    repeated = _core.as_operand("a constant", np.broadcast_to(distinct.copy(), values.shape))
    return _core.tensor(from_bits(repeated, tensor._dtype_name), fill=tensor.fill)


def to_result(tensor: _core.Tensor, dense: bool = False) -> torch.Tensor:
    """PyTorch's sparse tensors have no fill, so one with a nonzero fill becomes dense."""
    if not tensor._is_dense and (dense or tensor.fill != 0):
        tensor = tensor.asformat("dense")
    result: torch.Tensor = as_torch(tensor)
    return result


def to_gradient(tensor: _core.Tensor, operand: torch.Tensor) -> torch.Tensor:
    """Of the sparse layouts, autograd can store and add only COO, and CSR for a matrix."""
    found = to_result(tensor)
    if operand.layout == torch.strided:
        return found
    whole = operand if operand._base is None else operand._base  # It may be a transpose.
    keeps_layout = whole.layout == torch.sparse_csr and whole.dim() == 2
    layout = operand.layout if keeps_layout else torch.sparse_coo
    return found if found.layout == layout else found.to_sparse(layout=layout)
