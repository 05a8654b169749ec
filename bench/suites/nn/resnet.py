"""ResNet-50 on one image, through `torch.compile`, against eager PyTorch and ONNX Runtime.

`frozen` packs its weights once, as ONNX Runtime does. `live`, the default, reads them at each call.
"""

import importlib
from dataclasses import replace
from functools import partial
from types import ModuleType

from bench import peers
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.nn import operands

BUDGET_FACTOR = 20  # A round takes a third of a second.
OPTIONS = {"frozen": {"freeze": True}, "live": {}}
RIVALS = ("torch", "onnxruntime")
COMPARISONS = (
    Comparison("frozen", Target(1.4), against="torch"),
    Comparison("frozen", Target(), against="onnxruntime"),
    Comparison("live", Target(), against="torch"),
)


def resnet50(torch: ModuleType) -> object:
    """Its weights are random, since speed does not depend on them."""
    torch.manual_seed(0)
    model = importlib.import_module("torchvision.models").resnet50().eval().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.uniform_(0.5, 1)
            module.running_var.uniform_(0.5, 1.5)
            module.bias.normal_(0, 0.1)
            module.running_mean.normal_(0, 0.1)
    return model


def measure(run: Run) -> None:
    peer = peers.load("torch")
    if isinstance(peer, str):
        print(f"\nresnet: PyTorch is {peer}")
        return
    run = replace(run, budget=BUDGET_FACTOR * run.budget)
    title = "ResNet-50 end to end, batch 1, 224 x 224: Fibril with freeze, and with live weights"
    race = Race(run, title, (), COMPARISONS)
    for name in run.select(["resnet50"]):
        model, x = resnet50(peer.torch), operands.values((1, 3, 224, 224), seed=1)
        images = peer.torch.from_numpy(x)
        expected = model(images).numpy()
        setups = {}
        for label, options in OPTIONS.items():
            compiled = peer.torch.compile(model, backend="fibril", options=options)
            setups[label] = partial(peer.inference, compiled, images)
        setups |= peers.setups(RIVALS, "network", model, x)
        race.case(name, expected, setups, floor=operands.typical_size(expected))
    race.finish()
