"""What a rewritten graph calls. Inputs are PyTorch's tensors or Fibril's, and results Fibril's."""

# The arguments are written into the graph by the matchers, which have checked them.
# ruff: noqa: ANN401

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from fibril import nn
from fibril._core import Tensor
from fibril.torch._weights import Weights, packed

Array = NDArray[Any]
Settings = tuple[Any, ...]
Forward = Callable[[Any, Any], Tensor]  # From the input and the residual.


def _operand(value: Any) -> Any:
    return value if value is None or type(value) is Tensor else value.numpy(force=True)


def to_torch(value: Tensor) -> torch.Tensor:
    return torch.from_numpy(value.to_numpy())


def to_eager(value: Any, order: Sequence[int]) -> torch.Tensor:
    """Dense, with the modes in this order from the fastest. Copies only if the values must move."""
    tensor = to_torch(value) if type(value) is Tensor else value
    shape, strides, step = tensor.shape, [0] * len(order), 1
    for mode in order:
        strides[mode] = step
        step *= max(shape[mode], 1)
    pairs = zip(tensor.stride(), strides, shape, strict=True)
    if any(old != new and size > 1 for old, new, size in pairs):
        return torch.empty_strided(shape, strides, dtype=tensor.dtype, device="cpu").copy_(tensor)
    # Detached, because autograd restricts what may be done to a view.
    return (
        tensor if tensor.stride() == tuple(strides) else tensor.as_strided(shape, strides).detach()
    )


def _scaled(weights: Weights, epsilon: float | None) -> tuple[Array, Array | None, Array | None]:
    """The weight, and the scale and bias of the sums, with the batch norm after the layer."""
    weight, bias, mean, variance, scale, shift = map(_operand, weights)
    if mean is None:
        return weight, None, bias
    factor = (1 if scale is None else scale) / np.sqrt(variance.astype(np.float64) + epsilon)
    bias = factor * (-mean if bias is None else bias - mean) + (0 if shift is None else shift)
    return weight, factor.astype(np.float32), bias.astype(np.float32)


def _bind(function: Callable[..., Tensor], weights: Weights, settings: Settings) -> Forward:
    """A layer for one call, which reads the weight in place."""
    weight, scale, bias = _scaled(weights, settings[0])
    rest = settings[1:]
    return lambda x, residual: function(x, weight, bias, *rest, scale=scale, residual=residual)


def _pack(kind: Callable[..., Forward], weights: Weights, settings: Settings) -> Forward:
    """A layer with its own copy of the weight, into which the batch norm is folded."""
    weight, scale, bias = _scaled(weights, settings[0])
    if scale is not None:
        weight = weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
    return kind(weight, bias, *settings[1:])


def _pack_recurrent(kind: Any, weights: Weights, settings: Settings) -> Any:
    has_biases, bidirectional = settings
    arrays, count = list(map(_operand, weights)), 4 if has_biases else 2
    stacks = [arrays[at::count] if at < count else None for at in range(4)]
    return kind(*stacks, bidirectional=bidirectional)


def prepare_conv2d(weights: Weights, settings: Settings, is_frozen: bool) -> Forward:
    if is_frozen:
        return packed(_pack, nn.Conv2d, weights, settings)
    return _bind(nn.conv2d, weights, settings)


def prepare_linear(weights: Weights, settings: Settings, is_frozen: bool) -> Forward:
    if is_frozen:
        return packed(_pack, nn.Linear, weights, settings)
    return _bind(nn.linear, weights, settings)


def prepare_recurrent(weights: Weights, settings: Settings, is_frozen: bool) -> Any:
    """These kernels read only packed weights, so live ones are packed at each call."""
    gates, width = cast(torch.Tensor, weights[1]).shape
    arguments = (nn.LSTM if gates == 4 * width else nn.GRU, weights, settings)
    return packed(_pack_recurrent, *arguments) if is_frozen else _pack_recurrent(*arguments)


def forward(layer: Forward, x: Any, residual: Any) -> Tensor:
    return layer(_operand(x), _operand(residual))


def max_pool2d(x: Any, *window: Any) -> Tensor:
    return nn.max_pool2d(_operand(x), *window)


def avg_pool2d(x: Any, *window: Any) -> Tensor:
    return nn.avg_pool2d(_operand(x), *window)


def adaptive_avg_pool2d(x: Any, rows: int, columns: int) -> Tensor:
    return avg_pool2d(x, (x.shape[2] // rows, x.shape[3] // columns))


def attention(q: Any, k: Any, v: Any, mask: Any, causal: bool, scale: float | None) -> Tensor:
    return nn.attention(_operand(q), _operand(k), _operand(v), causal, _operand(mask), scale)


def recurrent(
    layer: Any, inputs: Sequence[Any], batch_first: bool, orders: Sequence[Sequence[int]]
) -> tuple[torch.Tensor, ...]:
    """From x, h and for an LSTM c, to PyTorch's y, h and c with eager mode's strides."""
    x, *state = (np.asarray(_operand(value)) for value in inputs)
    is_lstm = len(state) == 2
    y, last = layer(x.swapaxes(0, 1) if batch_first else x, tuple(state) if is_lstm else state[0])
    outputs = torch.from_numpy(y.to_numpy().swapaxes(0, 1)) if batch_first else y
    return tuple(map(to_eager, (outputs, *(last if is_lstm else [last])), orders))
