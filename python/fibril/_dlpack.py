"""DLPack, in both directions."""

# Producers and capsules have no types that we could name.
# ruff: noqa: ANN401

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fibril import _core
from fibril._errors import NoBuffer

_CPU = (1, 0)  # DLPack's kind of device, and its number
_VERSION = (1, 0)


def to_dlpack(
    self: _core.Tensor,
    *,
    stream: object = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule over the memory of a dense tensor."""
    if not self._is_dense:
        raise NoBuffer(f"{self} is sparse, and DLPack holds dense arrays; use to_numpy or to_torch")
    is_bfloat16 = self._dtype_name == "bfloat16"
    array = (self._viewed_as("uint16") if is_bfloat16 else self).to_numpy()
    request = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
    given: dict[str, Any] = {name: own for name, own in request.items() if own is not None}
    try:
        capsule = array.__dlpack__(**given)
    except BufferError as error:
        remedy = "" if array.flags.writeable else "; export its copy()"
        raise NoBuffer(f"cannot export {self}: {str(error).rstrip('.')}{remedy}") from None
    if is_bfloat16:
        _core.label_bfloat16(capsule)
    return capsule


def dlpack_device(self: _core.Tensor) -> tuple[int, int]:
    """The CPU."""
    return _CPU


def view_of(producer: Any) -> tuple[NDArray[np.generic], str]:
    """An array over the producer's memory, and the name of its type. bfloat16 comes as its bits."""
    name = f"this {type(producer).__name__}"
    try:
        try:
            capsule = producer.__dlpack__(max_version=_VERSION)
        except TypeError:  # a producer from before DLPack 1.0
            capsule = producer.__dlpack__()
        return _core.import_capsule(capsule, name)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise NoBuffer(f"cannot view {name}: {error}") from None
