"""Prefix sums in float32, each called from Python and written to an existing array."""

import ctypes
from collections.abc import Mapping
from functools import partial

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import generate, native, ours, threads
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.scan import operands

Cases = Mapping[str, tuple[tuple[int, ...], int]]  # A shape, and the axis to scan.

PEERS = ("numpy", "torch", "std")
MATRICES = [(256, 256), (4096, 1024), (65536, 64), (64, 65536)]
VECTORS = {f"2^{power}": ((2**power,), 0) for power in range(12, 27, 2)}
LAST_AXIS = {f"{m}x{n}-last": ((m, n), 1) for m, n in MATRICES}
FIRST_AXIS = {f"{m}x{n}-first": ((m, n), 0) for m, n in MATRICES}
BEYOND_CACHE = {
    "2^26": ((2**26,), 0),
    "8192x8192-last": ((8192, 8192), 1),
    "8192x8192-first": ((8192, 8192), 0),
}


def fibril_job(x: np.ndarray, axis: int) -> Job:
    out = generate.output_like(x, len(x))
    return Job(lambda: fb.scan.cumsum(x, axis, out=out), ours.as_array)


def copy_job(source: np.ndarray) -> Job:
    out = generate.output_like(source, len(source))
    arguments = (ctypes.c_size_t(out.nbytes), native.pointer(source), native.pointer(out))
    return Job(partial(native.library("limits").copy, threads.count(), *arguments), lambda _: out)


def sums_of(x: np.ndarray, axis: int) -> np.ndarray:
    """NumPy's own cumsum takes seconds down the columns of a large matrix."""
    if axis == x.ndim - 1:
        return np.cumsum(x, axis)
    sums = x.copy()
    for row in range(1, len(x)):
        sums[row] += sums[row - 1]
    return sums


def against_peers(run: Run, title: str, cases: Cases, target: Target) -> None:
    race = Race(run, title, PEERS, [Comparison("fibril", target)])
    for name in run.select(cases):
        shape, axis = cases[name]
        x = operands.summands(shape)
        setups = {"fibril": partial(fibril_job, x, axis), **peers.setups(PEERS, "cumsum", x, axis)}
        race.case(name, sums_of(x, axis), setups)
    race.finish()


def against_copy(run: Run) -> None:
    title = "Cumsum beyond the cache: the ratio is its share of copy bandwidth"
    race = Race(run, title, (), [Comparison("fibril", Target(worst=0.9), against="copy")])
    for name in run.select(BEYOND_CACHE):
        shape, axis = BEYOND_CACHE[name]
        x = operands.summands(shape)
        expected = sums_of(x, axis)
        # A copy of the answer passes the same check as a scan.
        setups = {"fibril": partial(fibril_job, x, axis), "copy": partial(copy_job, expected)}
        race.case(name, expected, setups)
    race.finish()


def measure(run: Run) -> None:
    title = "Cumsum, float32: vectors, and a matrix's last axis"
    against_peers(run, title, VECTORS | LAST_AXIS, Target(3.5, 2.2))
    against_peers(run, "Cumsum, float32: a matrix's first axis", FIRST_AXIS, Target(10))
    against_copy(run)
