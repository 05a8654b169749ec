"""The recurrence h[t] = a[t] * h[t-1] + b[t], in float32, with time as the first axis."""

from functools import partial

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import generate, ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.scan import operands

PEERS = ("numba", "jax")
CHANNELS = (1, 2, 4, 16, 64, 256, 1024)
SIZES = (2**16, 2**20)  # Steps times channels: in the second cache, and in the last.
CASES = {f"{size // n}x{n}": (size // n, n) for size in SIZES for n in CHANNELS}


def states_of(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """By doubling in float64, since a Python loop over a million steps is slow."""
    factor, state = a.astype(np.float64), b.astype(np.float64)
    for level in range((len(a) - 1).bit_length()):
        distance = 2**level
        state[distance:] += factor[distance:] * state[:-distance]
        factor[distance:] *= factor[:-distance]
    return state.astype(np.float32)


def fibril_job(a: np.ndarray, b: np.ndarray) -> Job:
    out = generate.output_like(b, len(b))
    return Job(lambda: fb.scan.linear(a, b, 0, out=out), ours.as_array)


def measure(run: Run) -> None:
    title = "Linear recurrence, float32, steps x channels"
    race = Race(run, title, PEERS, [Comparison("fibril", Target(2, 1))])
    for name in run.select(CASES):
        a, b = operands.recurrence(*CASES[name])
        setups = {"fibril": partial(fibril_job, a, b), **peers.setups(PEERS, "linear", a, b)}
        race.case(name, states_of(a, b), setups)
    race.finish()
