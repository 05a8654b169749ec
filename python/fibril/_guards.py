"""What a conversion would lose without a word: a mask, a gradient or an imaginary part.

SciPy and PyTorch are never imported here: an object of theirs means that they are loaded.
"""

# Objects of optional libraries have no types that we could name.
# ruff: noqa: ANN401

import sys
from typing import Any

from fibril._errors import InvalidType, InvalidValue


def is_instance(obj: object, module: str, name: str) -> bool:
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def require_unmasked(obj: object) -> None:
    if is_instance(obj, "numpy.ma", "MaskedArray"):
        raise InvalidType(
            "a masked array's mask would be lost; pass np.ma.filled(array, value), or for a Dask "
            "array dask.array.ma.filled(array, value)"
        )


def require_unmasked_out(obj: object, name: str) -> None:
    if is_instance(obj, "numpy.ma", "MaskedArray"):
        raise InvalidType(f"{name} is a masked array, whose mask would hide results; pass its data")


def require_real_stays(source: str, target: str) -> None:
    """For the name of a type, and that of one which an option asks for."""
    if source.startswith("complex") and not target.startswith(("complex", "bool")):
        raise InvalidType(
            f"the values are {source}, and the dtype {target} would drop their imaginary parts; "
            "take .real or abs() first, or ask for a complex dtype"
        )


def is_tracked(tensor: Any) -> bool:
    """Whether autograd would record an operation on this PyTorch tensor."""
    return bool(tensor.requires_grad and sys.modules["torch"].is_grad_enabled())


def require_untracked(tensor: Any) -> None:
    if is_tracked(tensor):
        raise InvalidValue(
            "this PyTorch tensor requires gradients, and none would pass through this call. For "
            "gradients, write the operation for fibril.torch.compute or fibril.torch.einsum, or "
            "use PyTorch's own. To do without, pass its .detach(), or call under torch.no_grad()"
        )
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise InvalidValue(
            "this PyTorch tensor has a tangent, which would be lost; pass its .detach()"
        )


def count_write(tensor: Any) -> None:
    """So that a backward pass that saved this PyTorch tensor's old values refuses to run."""
    if not tensor.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(tensor)
