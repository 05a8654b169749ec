"""Tensora, a compiler in the manner of TACO. Its kernels use one thread."""

from collections.abc import Sequence
from importlib import metadata

import numpy as np
import tensora
from tensora.compile import allocate_taco_structure, tensor_cdefs

from bench.harness.coo import Coo
from bench.harness.job import Job

DENSE, COMPRESSED = 0, 1
INDICES = "ijklmn"


def version() -> str:
    return metadata.version("tensora")


def borrow(operand: Coo | np.ndarray) -> tensora.Tensor:
    """Points at the operand's arrays, since Tensora's own conversion takes seconds."""
    is_sparse = isinstance(operand, Coo)
    modes = (COMPRESSED if is_sparse else DENSE,) * operand.ndim
    structure = allocate_taco_structure(modes, operand.shape, tuple(range(operand.ndim)))
    indices = tensor_cdefs.cast("int32_t***", structure.indices)
    for depth, level in enumerate(operand.levels if is_sparse else []):
        for slot, array in enumerate(level):
            indices[depth][slot] = tensor_cdefs.cast("int32_t*", array.ctypes.data)
    values = operand.values if is_sparse else operand
    structure.vals = tensor_cdefs.cast("double*", values.ctypes.data)
    return tensora.Tensor(structure)


def copy_out(address: tensor_cdefs.CData, count: int, dtype: type) -> np.ndarray:
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(tensor_cdefs.buffer(address, size), dtype).copy()


def export(result: tensora.Tensor) -> Coo | np.ndarray:
    structure = result.cffi_tensor
    indices = tensor_cdefs.cast("int32_t***", structure.indices)
    coords = np.empty((0, 1), np.int64)
    for depth, (mode, extent) in enumerate(zip(result.modes, result.dimensions, strict=True)):
        parents = coords.shape[1]
        if mode == tensora.Mode.dense:
            children, coordinates = extent, np.tile(np.arange(extent), parents)
        else:
            positions = copy_out(indices[depth][0], parents + 1, np.int32)
            children = np.diff(positions)
            coordinates = copy_out(indices[depth][1], int(positions[-1]), np.int32)
        coords = np.vstack([np.repeat(coords, children, axis=1), coordinates])
    values = copy_out(structure.vals, coords.shape[1], np.float64)
    if tensora.Mode.compressed in result.modes:
        return Coo(coords, values, result.dimensions)
    return values.reshape(result.dimensions)


def job(assignment: str, result_format: str, **operands: Coo | np.ndarray) -> Job:
    tensors = {name: borrow(operand) for name, operand in operands.items()}
    formats = {name: tensor.format.deparse() for name, tensor in tensors.items()}
    method = tensora.tensor_method(assignment, {"R": result_format, **formats})
    return Job(lambda: method(**tensors), export)


def mttkrp(x: Coo, factors: Sequence[np.ndarray]) -> Job:
    indices = INDICES[: x.ndim]
    named = {f"U{index}": factor for index, factor in zip(indices[1:], factors, strict=True)}
    product = " * ".join(f"U{index}({index},r)" for index in indices[1:])
    return job(f"R(i,r) = X({','.join(indices)}) * {product}", "dd", X=x, **named)


def ttv(x: Coo, vector: np.ndarray) -> Job:
    kept = ",".join(INDICES[: x.ndim - 1])
    return job(f"R({kept}) = X({kept},z) * v(z)", "s" * (x.ndim - 1), X=x, v=vector)


def ttm(x: Coo, matrix: np.ndarray) -> Job:
    kept = ",".join(INDICES[: x.ndim - 1])
    return job(f"R({kept},r) = X({kept},z) * U(z,r)", "s" * (x.ndim - 1) + "d", X=x, U=matrix)


def inner(x: Coo, y: Coo) -> Job:
    indices = ",".join(INDICES[: x.ndim])
    return job(f"R() = X({indices}) * Y({indices})", "", X=x, Y=y)
