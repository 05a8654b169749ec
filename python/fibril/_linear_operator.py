"""A matrix as an operator for SciPy's iterative solvers."""

# SciPy is optional, so its types have no names here.
# ruff: noqa: ANN401

import functools
import importlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fibril import _core
from fibril._errors import InvalidValue

# By whether the matrix is the adjoint, and by the rank of x.
_PROGRAMS = {
    (False, 1): "y(i) = A(i,j) * x(j)",
    (False, 2): "y(i,k) = A(i,j) * x(j,k)",
    (True, 1): "y(j) = conj(A(i,j)) * x(i)",
    (True, 2): "y(j,k) = conj(A(i,j)) * x(i,k)",
}


def _as_array(x: object) -> Any:
    return x if type(x) is np.ndarray else _core.as_operand("x", x)


def _program(matrix: _core.Tensor, x: Any, adjoint: bool) -> str:
    if matrix.ndim != 2 or x.ndim not in (1, 2):
        raise InvalidValue(
            f"an operator is a matrix applied to a vector or a matrix, not {matrix.shape} "
            f"applied to {x.shape}"
        )
    return _PROGRAMS[adjoint, x.ndim]


def _apply(matrix: _core.Tensor, x: ArrayLike, adjoint: bool) -> NDArray[Any]:
    array = _as_array(x)
    result: _core.Tensor = _core.compute(_program(matrix, array, adjoint), A=matrix, x=array)
    return result.to_numpy()


def matvec(self: _core.Tensor, x: ArrayLike) -> NDArray[Any]:
    """The matrix times a vector or a dense matrix, as a NumPy array."""
    return _apply(self, x, adjoint=False)


def rmatvec(self: _core.Tensor, x: ArrayLike) -> NDArray[Any]:
    """The conjugate transpose times a vector or a dense matrix, as a NumPy array."""
    return _apply(self, x, adjoint=True)


def linear_operator(matrix: object, *, constant: bool = False) -> Any:
    """A SciPy `LinearOperator`, each of whose products is compiled at its first use.

    It follows later changes to the matrix, as a kernel does. With `constant`, the matrix is
    copied, and may be repacked into a faster layout.
    """
    tensor = _core.tensor(matrix, copy=True) if constant else _core.operand(matrix)
    if tensor.ndim != 2:
        raise InvalidValue(f"an operator must be a matrix, and this has the shape {tensor.shape}")
    source = tensor if constant else matrix
    kernels: dict[str, _core.Kernel] = {}

    def apply(adjoint: bool, x: ArrayLike) -> NDArray[Any]:
        array = _as_array(x)
        program = _program(tensor, array, adjoint)
        if program not in kernels:
            fixed = ["A"] if constant else []
            kernels[program] = _core.compile(program, A=source, x=array, constant=fixed)
        result: _core.Tensor = kernels[program](x=array)
        return result.to_numpy()

    forward, backward = functools.partial(apply, False), functools.partial(apply, True)
    return importlib.import_module("scipy.sparse.linalg").LinearOperator(
        tensor.shape, forward, backward, forward, tensor.dtype, backward
    )
