"""The depthwise and grouped layers of MobileNet, EfficientNet, ConvNeXt and ResNeXt."""

from functools import partial

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.nn import operands
from bench.suites.nn.convolutions import Layer

LAYERS = {
    "-".join(map(str, sizes)): sizes
    for sizes in (
        (32, 32, 112, 3, 1),
        (96, 96, 112, 3, 2),
        (144, 144, 56, 3, 1),
        (384, 384, 14, 3, 1),
        (960, 960, 7, 3, 1),
        (240, 240, 28, 5, 1),
        (672, 672, 14, 5, 2),
        (96, 96, 56, 7, 1),
        (128, 32, 56, 3, 1),
        (256, 32, 28, 3, 1),
        (512, 32, 14, 3, 1),
        (1024, 32, 7, 3, 1),
    )
}


def fibril_job(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray, stride: int, pad: int, groups: int
) -> Job:
    return Job(partial(fb.nn.Conv2d(weight, bias, stride, pad, groups=groups), x), ours.as_array)


def measure(run: Run) -> None:
    title = "Grouped convolution, batch 1: channels-groups-size-taps-stride"
    race = Race(run, title, ["torch"], [Comparison("fibril", Target(1.0, 0.9))])
    for name in run.select(LAYERS):
        channels, groups, *sliding = LAYERS[name]
        group = Layer(channels // groups, channels // groups, *sliding)
        x = operands.images(1, channels, group.size, seed=1)
        weight = operands.weights((channels, group.inputs, group.taps, group.taps), seed=2)
        bias = operands.values((channels,), seed=3)
        sums = map(group.forward, np.split(x, groups, 1), np.split(weight, groups))
        expected = np.concatenate(list(sums), 1) + bias[:, None, None]
        problem = (x, weight, bias, group.stride, group.pad, groups)
        setups = {"fibril": partial(fibril_job, *problem)}
        setups |= peers.setups(race.peers, "grouped_conv2d", *problem)
        race.case(name, expected, setups, floor=operands.typical_size(expected))
    race.finish()
