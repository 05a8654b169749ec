"""What a node of Dynamo's graph does, and what is known of its result."""

import inspect
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._dynamo.source import is_from_unspecialized_param_buffer_source
from torch._subclasses import FakeTensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import functional

ARITHMETIC = {"add", "sub", "mul", "div", "truediv"}
ACTIVATIONS = {
    *("relu", "relu6", "leaky_relu", "elu", "gelu", "silu", "mish", "sigmoid", "tanh"),
    *("clamp", "hardtanh", "hardsigmoid", "hardswish"),
}
IMAGE_OPERATIONS = {
    *("conv2d", "batch_norm", "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"),
    *("cat", "mean", "interpolate"),
}
# These give the same values, in new memory or in place, whatever the strides of their operands.
ANY_STRIDES = ARITHMETIC | ACTIVATIONS | IMAGE_OPERATIONS
# These never return a view.
COMPUTING = ANY_STRIDES | {"linear", "scaled_dot_product_attention", "lstm", "gru", "layer_norm"}
VIEWING = {
    *("view", "reshape", "flatten", "transpose", "permute", "contiguous", "expand", "getitem"),
    *("squeeze", "unsqueeze", "chunk", "split", "size", "item"),
}

# An operation outside this table is assumed to write to, and to return views of, all its operands.
_SPELLINGS = {name: name for name in COMPUTING | VIEWING}
_SPELLINGS |= {f"{name}_": name for name in ARITHMETIC | ACTIVATIONS}
_SPELLINGS |= {f"i{name}": name for name in ARITHMETIC}
# By identity, since a user's function may have any name.
_FUNCTIONS = {
    id(getattr(space, spelling)): spelling
    for space in (torch, functional, operator)
    for spelling in _SPELLINGS
    if hasattr(space, spelling)
}
del _FUNCTIONS[id(torch.batch_norm)]  # Its arguments are in another order than functional's.


def label(node: Node) -> str:
    """The name of the function or method, for people."""
    return str(getattr(node.target, "__name__", node.target))


def arguments(node: Node) -> dict[str, Any]:
    """By name, with defaults. Of a function that is not written in Python, only the keywords."""
    if not inspect.isfunction(node.target):
        return dict(node.kwargs)
    bound = inspect.signature(node.target).bind(*node.args, **node.kwargs)
    bound.apply_defaults()
    return bound.arguments


def _spelling(node: Node) -> str | None:
    if node.op == "call_method":
        return str(node.target)
    return _FUNCTIONS.get(id(node.target)) if node.op == "call_function" else None


def is_in_place(node: Node) -> bool:
    """For a known operation: whether it overwrites and returns its first argument."""
    spelling = _spelling(node) or ""
    # Python's += makes a new value where the left side is a number.
    if spelling not in _SPELLINGS or not node.args or not is_tensor(node.args[0]):
        return False
    return _SPELLINGS[spelling] != spelling or bool(arguments(node).get("inplace"))


def operation(node: Node) -> str | None:
    """One name for all the spellings of a known operation, and None for any other."""
    name = _SPELLINGS.get(_spelling(node) or "")
    if name is None or "out" in node.kwargs:
        return None
    if name in ARITHMETIC | ACTIVATIONS and not node.args:
        return None  # It may write to an operand that is given by keyword.
    if name == "batch_norm" and arguments(node)["training"] is not False:
        return None  # It writes to its statistics.
    return name


def example(value: object) -> Any:  # noqa: ANN401
    """What Dynamo saw here: for a tensor, one with its type, shape and strides but no values."""
    return value.meta.get("example_value") if isinstance(value, Node) else value


def is_tensor(value: object) -> bool:
    return isinstance(example(value), torch.Tensor)


def is_stored(value: object) -> bool:
    """Whether it comes from outside the graph, as parameters and buffers do."""
    return isinstance(value, Node) and value.op in ("placeholder", "get_attr")


def is_module_state(node: Node) -> bool:
    """Whether it is a module's parameter or buffer. An argument is not, whatever its type."""
    source = getattr(node.meta.get("grapharg"), "source", None)
    return source is not None and bool(is_from_unspecialized_param_buffer_source(source))


def same_sizes(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether they are equal for every input that the graph accepts."""
    return len(a) == len(b) and all(map(statically_known_true, map(operator.eq, a, b)))


def _hints(sizes: Sequence[Any]) -> list[Any]:
    return [size if isinstance(size, int) else size.node.hint for size in sizes]


def is_plain(tensor: Any) -> bool:  # noqa: ANN401
    """Whether it is an ordinary dense tensor on the CPU, whose layout is known in advance."""
    return (
        isinstance(tensor, FakeTensor)
        and tensor.device.type == "cpu"
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and None not in _hints([*tensor.shape, *tensor.stride()])
    )


def mode_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """From the fastest-varying mode to the slowest. Unlike strides, it holds for other sizes."""
    strides, sizes = _hints(tensor.stride()), _hints(tensor.shape)
    return tuple(sorted(range(tensor.ndim), key=lambda mode: (strides[mode], sizes[mode], -mode)))
