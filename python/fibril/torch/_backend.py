"""The back end: a short list of passes over the graph that Dynamo traced."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import fx

from fibril._errors import InvalidType, InvalidValue
from fibril.torch import _effects, _fuse, _match, _report, _rewrite, _weights

OPTIONS = ("freeze",)


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[object],
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., object]:
    """What `torch.compile(backend="fibril")` calls for each graph. Every `mode` acts alike."""
    options = options or {}
    for name in options:
        if name not in OPTIONS:
            raise InvalidValue(f"there is no option {name!r}; choose from {', '.join(OPTIONS)}")
    freeze = options.get("freeze", False)
    if not isinstance(freeze, bool):
        raise InvalidType(f"the option freeze must be True or False, not {freeze!r}")
    if freeze:
        _weights.forget_all()  # So a model that is compiled after a reset is also packed anew.

    graph = module.graph
    _effects.simplify(graph)
    layers, refusals = _match.find_layers(graph)
    _fuse.fuse(graph, layers)
    placements = _report.describe(graph, layers, refusals)
    _rewrite.rewrite(graph, layers, freeze)
    module.recompile()

    def run(*inputs: object) -> object:
        _report.note(placements)
        return module.forward(*inputs)

    return run


def explain(model: Callable[..., object], /, *args: object, **kwargs: object) -> _report.Report:
    """Compiles the model, calls it once with these arguments, and says what ran where."""
    compiled = torch.compile(model, backend="fibril")
    with _report.record() as report:
        compiled(*args, **kwargs)
    return report
