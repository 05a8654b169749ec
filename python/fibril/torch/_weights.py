"""Keeps the packed weights of frozen layers for as long as PyTorch's tensors live."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

Weights = Sequence[torch.Tensor | None]
Layer = TypeVar("Layer")

# Shared by all graphs, since Dynamo makes several of one model, and one of several instances.
_layers: dict[tuple[object, ...], tuple[Any, list[object], list[object]]] = {}


def forget_all() -> None:
    _layers.clear()


def _stamp(tensor: torch.Tensor) -> tuple[int, int | None]:
    """Changes with `load_state_dict`. Many writes leave it as it was, so it proves nothing."""
    return tensor.data_ptr(), None if tensor.is_inference() else tensor._version


def packed(
    make: Callable[..., Layer], kind: type, weights: Weights, settings: tuple[object, ...]
) -> Layer:
    """`make(kind, weights, settings)`, kept for later calls with the same tensors."""
    key = (kind, settings, *map(id, weights))
    tensors = [weight for weight in weights if weight is not None]
    stamps: list[object] = list(map(_stamp, tensors))
    known: tuple[Layer, list[object], list[object]] | None = _layers.get(key)
    if known is not None and known[1] == stamps:
        return known[0]

    def forget(_: object, layers: dict[Any, Any] = _layers) -> None:  # Globals die at exit.
        layers.pop(key, None)

    layer = make(kind, weights, settings)
    _layers[key] = layer, stamps, [weakref.ref(tensor, forget) for tensor in tensors]
    return layer
