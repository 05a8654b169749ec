"""Finds the calls that Fibril can run, and says why it cannot run the others."""

# The matchers take the arguments of PyTorch's functions, each a node or a constant of any type.
# ruff: noqa: ANN401

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fibril.torch import _effects, _nodes, _runtime
from fibril.torch._nodes import example


@dataclass
class Layer:
    """One call of a function of `_runtime`, in place of `nodes`."""

    run: Callable[..., object]
    arguments: tuple[Any, ...]
    # Where there are weights, `run` first gets what `prepare` makes of them and their settings.
    prepare: Callable[..., object] | None = None
    weights: tuple[Any, ...] = ()
    settings: tuple[Any, ...] = ()
    nodes: list[Node] = field(default_factory=list)
    # The epilogue, in the order in which it is applied.
    norm: tuple[Any, ...] = (None,) * 4  # Mean, variance, scale and shift.
    epsilon: Any = None
    residual: Node | None = None
    activation: str | None = None

    @property
    def has_epilogue(self) -> bool:
        return self.run is _runtime.forward


class UnsupportedError(Exception):
    """The message completes "this is left to PyTorch, since ..."."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def require_float32(*values: Any) -> None:
    for tensor in map(example, values):
        if tensor is not None:
            require(_nodes.is_plain(tensor), "it is not on plain dense tensors on the CPU")
            require(tensor.dtype == torch.float32, f"it works in {tensor.dtype}, not float32")


def require_weights(*weights: Any) -> None:
    given = [weight for weight in weights if weight is not None]
    require(all(map(_nodes.is_stored, given)), "its weights are computed anew at each call")
    require_float32(*given)
    require(all(statically_known_true(example(w).numel() > 0) for w in given), "it has no weights")


def require_result(node: Node) -> None:
    result = example(node)
    require(result is not None, "Dynamo did not describe its result")
    for tensor in result if isinstance(result, tuple | list) else [result]:
        require_float32(tensor)
        require(not tensor.requires_grad, "it needs gradients")


def _require_images(x: Node) -> None:
    require(example(x).ndim == 4, "its input has no batch mode")
    require_float32(x)


def _pair(size: Any) -> tuple[Any, Any]:
    sizes = tuple(size) if isinstance(size, tuple | list) else (size,)
    require(all(isinstance(example(s), int | torch.SymInt) for s in sizes), "its window varies")
    return sizes[0], sizes[-1]


def _conv2d(
    input: Node,
    weight: Node,
    bias: Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
) -> Layer:
    _require_images(input)
    require_weights(weight, bias)
    padding = padding if isinstance(padding, str) else _pair(padding)
    settings = (_pair(stride), padding, _pair(dilation), groups)
    return Layer(_runtime.forward, (input,), _runtime.prepare_conv2d, (weight, bias), settings)


def _linear(input: Node, weight: Node, bias: Node | None = None) -> Layer:
    require_float32(input)
    require_weights(weight, bias)
    shape = example(weight).shape
    require(len(shape) == 2, "its weight is not a matrix")
    require(
        bias is None or _nodes.same_sizes(example(bias).shape, shape[:1]), "its bias broadcasts"
    )
    return Layer(_runtime.forward, (input,), _runtime.prepare_linear, (weight, bias))


def _window(
    x: Node, size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: Any
) -> tuple[Any, ...]:
    _require_images(x)
    window = (_pair(size), _pair(stride or size), _pair(padding), _pair(dilation))
    for sizes in zip(example(x).shape[2:], *window, strict=True) if ceil_mode else ():
        extent, taps, step, pad, spread = map(example, sizes)
        left_over = (extent + 2 * pad - spread * (taps - 1) - 1) % step
        require(statically_known_true(left_over == 0), "ceil_mode may add a window")
    return window


def _max_pool2d(
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    return_indices: Any = False,
) -> Layer:
    require(not return_indices, "it returns indices")
    window = _window(input, kernel_size, stride, padding, dilation, ceil_mode)
    return Layer(_runtime.max_pool2d, (input, *window))


def _avg_pool2d(
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: Any = False,
    count_include_pad: Any = True,
    divisor_override: Any = None,
) -> Layer:
    window = _window(input, kernel_size, stride, padding, 1, ceil_mode)
    counts_all = count_include_pad is True or _pair(padding) == (0, 0)
    require(counts_all and divisor_override is None, "it does not divide by the window's size")
    return Layer(_runtime.avg_pool2d, (input, *window[:3]))


def _adaptive_avg_pool2d(input: Node, output_size: Any) -> Layer:
    _require_images(input)
    counts = _pair(output_size)
    for size, count in zip(example(input).shape[2:], counts, strict=True):
        is_even = isinstance(count, int) and count > 0 and statically_known_true(size % count == 0)
        require(is_even, "its windows may differ in size")
    return Layer(_runtime.adaptive_avg_pool2d, (input, *counts))


def _attention(
    query: Node,
    key: Node,
    value: Node,
    attn_mask: Node | None = None,
    dropout_p: Any = 0.0,
    is_causal: Any = False,
    scale: Any = None,
    enable_gqa: Any = False,
) -> Layer:
    require_float32(query, key, value)
    require(dropout_p == 0, "it may have dropout")
    heads = (example(x).shape[:-2] for x in (key, value))
    require(_nodes.same_sizes(*heads), "its keys and values have different heads")
    mask = example(attn_mask)
    if mask is not None and not (_nodes.is_plain(mask) and mask.dtype == torch.bool):
        require_float32(mask)
    return Layer(_runtime.attention, (query, key, value, attn_mask, is_causal, scale))


def _recurrent(
    input: Node,
    hx: Any,
    params: list[Node],
    has_biases: Any,
    num_layers: Any,
    dropout: Any,
    train: Any,
    bidirectional: Any,
    batch_first: Any,
) -> Layer:
    require(isinstance(params, tuple | list), "its sequences are packed")
    state = list(hx) if isinstance(hx, tuple | list) else [hx]
    require_float32(input, *state)
    require_weights(*params)
    require(train is False or dropout == 0, "it may have dropout")
    require(_nodes.same_sizes(example(state[0]).shape, example(state[-1]).shape), "it projects")
    arguments, settings = ((input, *state), batch_first), (has_biases, bidirectional)
    return Layer(_runtime.recurrent, arguments, _runtime.prepare_recurrent, tuple(params), settings)


_MATCHERS: dict[str | None, Callable[..., Layer]] = {
    "conv2d": _conv2d,
    "linear": _linear,
    "max_pool2d": _max_pool2d,
    "avg_pool2d": _avg_pool2d,
    "adaptive_avg_pool2d": _adaptive_avg_pool2d,
    "scaled_dot_product_attention": _attention,
    "lstm": _recurrent,
    "gru": _recurrent,
}


def _match(node: Node, matcher: Callable[..., Layer]) -> Layer:
    try:
        inspect.signature(matcher).bind(*node.args, **node.kwargs)
    except TypeError:
        raise UnsupportedError("it has arguments that Fibril does not know") from None
    layer = matcher(*node.args, **node.kwargs)
    require_result(node)
    layer.nodes.append(node)
    return layer


def _objection(graph: Graph) -> str | None:
    """Why none of the graph can run in Fibril."""
    if forward_ad._current_level >= 0 or any("_dual" in _nodes.label(n) for n in _calls(graph)):
        return "it needs forward-mode gradients"
    for node in filter(_effects.changes_metadata, graph.nodes):
        return f"the graph calls {_nodes.label(node)}, which hides the shapes before it"
    return None


def _calls(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.op == "call_function"]


def find_layers(graph: Graph) -> tuple[list[Layer], dict[Node, str]]:
    """The layers in the graph's order, and the reason for each that is left to PyTorch."""
    layers, refusals, objection = [], {}, _objection(graph)
    for node in _calls(graph):
        if matcher := _MATCHERS.get(_nodes.operation(node)):
            try:
                require(objection is None, str(objection))
                layers.append(_match(node, matcher))
            except UnsupportedError as reason:
                refusals[node] = str(reason)
    return layers, refusals
