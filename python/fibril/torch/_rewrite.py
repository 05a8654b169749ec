"""Puts calls of Fibril into the graph, and conversions where its results go to PyTorch.

Fibril's results keep their own layouts, also through the operations of PyTorch that take any
strides. They get eager mode's strides where something could tell the difference.
"""

from collections.abc import Callable

from torch.fx import Graph, Node

from fibril.torch import _nodes, _runtime
from fibril.torch._effects import Effects
from fibril.torch._match import Layer
from fibril.torch._nodes import example


def _preparation(graph: Graph, layer: Layer, freeze: bool, after: Node) -> Node:
    weights, settings = layer.weights, layer.settings
    if layer.has_epilogue:
        weights, settings = (*weights, *layer.norm), (layer.epsilon, *settings, layer.activation)
    is_frozen = freeze and all(each is None or _nodes.is_module_state(each) for each in weights)
    with graph.inserting_after(after):
        return graph.call_function(layer.prepare, (weights, settings, is_frozen))


def _preparation_places(graph: Graph, effects: Effects) -> dict[Node, Node]:
    """For each node, the last one before it that may change a weight or yield a setting.

    Layers are prepared there. In a row that is much quicker than between the layers, each of which
    flushes the processor's caches.
    """
    places, barrier = {}, next(iter(graph.nodes))
    for node in graph.nodes:
        places[node] = barrier
        is_known = _nodes.operation(node) is not None and _nodes.is_tensor(node)
        if not is_known or None in effects.written_by([node]):
            barrier = node
    return places


def _replace(graph: Graph, layer: Layer, prepared: Node | None) -> Node:
    """The last node becomes the call, so that the other layers' references to it stay valid."""
    *earlier, last = layer.nodes
    arguments = layer.arguments if prepared is None else (prepared, *layer.arguments)
    if layer.has_epilogue:
        arguments += (layer.residual,)
    elif layer.run is _runtime.recurrent:
        arguments += (tuple(map(_nodes.mode_order, example(last))),)
    last.args, last.kwargs = arguments, {}
    last.op, last.target = "call_function", layer.run
    for node in reversed(earlier):
        graph.erase_node(node)
    return last


def _takes_any_strides(node: Node) -> bool:
    name, result = _nodes.operation(node), example(node)
    if name in _nodes.ANY_STRIDES:
        return _nodes.is_plain(result) and not result.requires_grad
    return name == "size"


def _convert(
    graph: Graph, node: Node, users: list[Node], function: Callable[..., object], *more: object
) -> None:
    if users:
        with graph.inserting_after(node):
            converted = graph.call_function(function, (node, *more))
        for user in users:
            user.replace_input_with(node, converted)


def _inherits_layout(node: Node, loose: set[Node]) -> bool:
    operands = node.all_input_nodes[:1] if _nodes.is_in_place(node) else node.all_input_nodes
    return _nodes.operation(node) != "size" and not loose.isdisjoint(operands)


def _convert_results(
    graph: Graph, ours: set[Node], tolerant: set[Node], written: set[Node]
) -> None:
    """`tolerant` are PyTorch's nodes that take any strides. `written` may be changed in place."""
    loose: set[Node] = set()  # The values that may lack eager mode's strides.
    for node in list(graph.nodes):
        if node in ours:
            if node.target is _runtime.recurrent:
                continue  # It converts its own results.
        elif node not in tolerant or not _inherits_layout(node, loose):
            continue
        strict = [user for user in node.users if user not in ours and user not in tolerant]
        if strict and node in written:
            strict = list(node.users)  # A write to one copy would not reach the other.
        lenient = [user for user in node.users if user in tolerant and user not in strict]
        _convert(graph, node, strict, _runtime.to_eager, _nodes.mode_order(example(node)))
        if node in ours:
            _convert(graph, node, lenient, _runtime.to_torch)
        if lenient:
            loose.add(node.next if node in ours else node)


def rewrite(graph: Graph, layers: list[Layer], freeze: bool) -> None:
    fused = {node for layer in layers for node in layer.nodes}
    left = [node for node in graph.nodes if node not in fused]
    effects = Effects(graph)
    blocks = effects.written_by(left)
    written = {node for node in graph.nodes if not blocks.isdisjoint(effects.blocks([node]))}
    tolerant = set(filter(_takes_any_strides, left))
    places = _preparation_places(graph, effects)
    ours = set()
    for layer in layers:
        prepared = layer.prepare and _preparation(graph, layer, freeze, places[layer.nodes[-1]])
        ours.add(_replace(graph, layer, prepared))
    _convert_results(graph, ours, tolerant, written)
    graph.lint()
