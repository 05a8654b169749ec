"""ResNet-50's convolutions with their biases, each contender in its own layouts."""

from dataclasses import replace
from functools import partial

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.nn import convolutions, operands

BUDGET_FACTOR = 1.5  # The contenders are close.
PUBLISHED = " (published for batch-reduce GEMM on Skylake: 83%)"


def fibril_job(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, stride: int, pad: int
) -> Job:
    return Job(partial(fb.nn.Conv2d(weight, bias, stride, pad), x), ours.as_array)


def measure_batch(run: Run, batch: int, names: list[str]) -> None:
    title = f"Convolution, batch {batch}: inputs-outputs-size-taps-stride"
    comparison = Comparison("fibril", Target(worst=0.9))
    race = Race(run, title, operands.LAYER_PEERS, [comparison], show_limits=True)
    for name in names:
        layer = convolutions.LAYERS[name]
        x, weight, bias = layer.x(batch), layer.weight(), layer.bias()
        expected = layer.forward(x, weight) + bias[:, None, None]
        problem = (x, weight, bias, layer.stride, layer.pad)
        setups = {"fibril": partial(fibril_job, *problem)}
        setups |= peers.setups(race.peers, "conv2d", *problem)
        race.case(name, expected, setups, layer.work(batch), operands.typical_size(expected))
    convolutions.finish(race, batch, target=1.25, remark=PUBLISHED)


def measure(run: Run) -> None:
    batches, names = convolutions.select(run)
    for batch in batches:
        measure_batch(replace(run, budget=BUDGET_FACTOR * run.budget), batch, names)
