"""Mamba's selective scan, written as a recurrence and a sum."""

from functools import partial

import fibril as fb
from bench.harness import ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.scan import operands

PROGRAM = """
h(b,t,d,n) = exp(dt(b,t,d) * A(d,n)) * h(b,t-1,d,n) + dt(b,t,d) * x(b,t,d) * B(b,t,n)
y(b,t,d) = (sum(n, h(b,t,d,n) * C(b,t,n)) + D(d) * x(b,t,d)) * z(b,t,d) * sigmoid(z(b,t,d))
"""


def measure(run: Run) -> None:
    title = f"Selective scan, {operands.STEPS} steps, with its skip and gate"
    race = Race(run, title, (), [Comparison("formula", Target(0.9), against="layer")])
    for name in run.select(["selective"]):
        arrays = operands.selective_layer()
        named = dict(zip((*operands.Layer._fields, "z"), arrays, strict=True))
        layer = Job(partial(fb.scan.selective, *arrays), lambda results: results[0].to_numpy())
        expected = layer.export(layer.call())
        setups = {
            "formula": partial(ours.job, PROGRAM, expected, **named),
            "layer": partial(Job, layer.call, layer.export),
        }
        race.case(name, expected, setups, floor=1)
    race.finish()
