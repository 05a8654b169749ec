"""Tensor-core kernels on any library's CUDA arrays, through DLPack.

Without `stream`, a call uses the legacy default stream and waits for its result. With a stream's
handle it only queues the work, and the arrays must live until that is done.
"""

from numbers import Integral, Real
from typing import Any, TypeVar

from fibril import _core
from fibril._errors import InvalidType, InvalidValue
from fibril._guards import count_write, is_instance, require_untracked

__all__ = ["brgemm", "cumsum", "device_count", "is_built"]

_Array = TypeVar("_Array")

_CUDA_DEVICES = (2, 13)  # DLPack's codes for device memory and managed memory
_LEGACY_STREAM = 1


def is_built() -> bool:
    """Whether this build has the kernels. Does not start CUDA."""
    return _core.cuda_is_built()


def device_count() -> int:
    """How many GPUs CUDA finds: 0 without the kernels or a driver."""
    return _core.cuda_device_count()


def cumsum(x: object, out: _Array, *, stream: int | None = None) -> _Array:
    """Write the prefix sums of a contiguous float32 or int32 vector to `out`, which may be `x`."""
    _core.cuda_cumsum(*_arguments("cuda.cumsum", stream, x=x, out=out))
    return out


def brgemm(
    As: object,
    Bs: object,
    C: _Array,
    alpha: float = 1,
    beta: float = 0,
    *,
    stream: int | None = None,
) -> _Array:
    """C = beta * C + alpha * sum(A @ B for A, B in zip(As, Bs)), in place.

    As and Bs have shapes (N, m, k) and (N, k, n), or are matrices. They are both float16 or both
    bfloat16, and C is float32. With beta 0, C is not read.
    """
    factors = _factor(alpha), _factor(beta)
    _core.cuda_brgemm(*factors, *_arguments("cuda.brgemm", stream, As=As, Bs=Bs, C=C))
    return C


def _arguments(function: str, stream: object, **arrays: object) -> tuple[Any, ...]:
    """The arrays' capsules, the stream's number and whether to wait. The last array is written."""
    number = _stream_number(stream)
    capsules = [_capsule(array, f"{function}: {name}", number) for name, array in arrays.items()]
    *_, result = arrays.values()
    if is_instance(result, "torch", "Tensor"):
        count_write(result)
    return *capsules, number, stream is None


def _factor(value: object) -> float:
    if not isinstance(value, Real):
        raise InvalidType("cuda.brgemm: alpha and beta must be real numbers")
    try:
        return float(value)
    except OverflowError as error:
        raise InvalidValue("cuda.brgemm: alpha or beta is too large for a float") from error


def _stream_number(stream: object) -> int:
    if stream is None:
        return _LEGACY_STREAM
    if isinstance(stream, bool) or not isinstance(stream, Integral):
        raise InvalidType(
            "stream must be an integer handle, such as PyTorch's stream.cuda_stream or CuPy's "
            f"stream.ptr, not {type(stream).__name__}"
        )
    if not 0 <= int(stream) < 2**64:
        raise InvalidValue(f"{stream} is not the handle of a CUDA stream")
    # Libraries call their default stream 0, which DLPack forbids.
    return int(stream) or _LEGACY_STREAM


def _capsule(array: Any, name: str, stream: int) -> object:  # noqa: ANN401
    """The producer makes `stream` wait for its own work on the array."""
    if not (hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__")):
        raise InvalidType(f"{name} must be a CUDA array with DLPack, not {type(array).__name__}")
    if is_instance(array, "torch", "Tensor"):
        require_untracked(array)
        array = array.detach()
    try:
        # Asked first, since a producer on the CPU would refuse the stream instead.
        if array.__dlpack_device__()[0] not in _CUDA_DEVICES:
            raise InvalidValue(f"{name} is not on a CUDA device; move it to one")
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
        except TypeError:  # a producer from before DLPack 1.0
            capsule = array.__dlpack__(stream=stream)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InvalidValue(f"{name} cannot be shared through DLPack: {error}") from error
    if capsule is None:
        raise InvalidType(f"{name} did not give an unused DLPack capsule")
    return capsule
