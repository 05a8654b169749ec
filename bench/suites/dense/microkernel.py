"""One batch-reduce GEMM whose blocks are in cache, called from C on one thread."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import ml_dtypes
import numpy as np

from bench import peers
from bench.harness import batch, machine
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.table import as_rate
from bench.harness.target import Target
from bench.suites.dense import brgemm

Shape = tuple[int, int, int]  # m, n and k.

TYPES = {
    "f32": (np.float32, np.float32),
    "f64": (np.float64, np.float64),
    "bf16": (ml_dtypes.bfloat16, ml_dtypes.bfloat16),
    "f16": (np.float16, np.float16),
    "i8": (np.int8, np.int8),
    "u8i8": (np.uint8, np.int8),
}
CUBES = [(size, size, size) for size in (16, 32, 48, 64)]
BLOCKS = [*CUBES, (16, 64, 32), (64, 16, 32), (32, 64, 16), (24, 32, 64)]
ODD_CUBES = [(size, size, size) for size in (5, 9, 13, 17, 23, 31, 37, 49, 63)]
UNEVEN = [(7, 64, 64), (14, 64, 64), (64, 7, 64), (64, 64, 7), (35, 20, 9), (19, 45, 27)]
SWEEP = [*BLOCKS, (8, 8, 8), (24, 24, 24), (40, 40, 40), (56, 56, 56), *ODD_CUBES, *UNEVEN]


def peak(expected: np.ndarray) -> Job:
    """Takes its turn like a contender, to meet the same clock speed. It has no result to check."""
    job = machine.multiply_add(threads=1)
    operations = job.units / 2 if expected.dtype == np.float64 else job.units
    return Job(job.call, lambda _: expected, operations)


def measure_shapes(
    run: Run,
    title: str,
    types: Sequence[str],
    shapes: Sequence[Shape],
    rivals: Sequence[str] = ("libxsmm",),
    of_peak: float | None = None,
    of_peer: float | None = None,
) -> None:
    comparisons = [
        *([Comparison("fibril", Target(of_peer))] if rivals else []),
        Comparison("fibril", Target(of_peak), "peak"),
        Comparison("fibril", Target(), "separate"),
    ]
    title = f"Microkernel, m x n x k, in 10^9 operations a second: {title}"
    race = Race(run, title, rivals, comparisons, own=["separate"], time_format=as_rate)
    cases = {f"{kind}-{m}x{n}x{k}": (m, n, k, *TYPES[kind]) for kind in types for m, n, k in shapes}
    for name in run.select(cases):
        operands = batch.in_cache(*cases[name])
        expected = operands.product()
        setups = {
            "fibril": partial(brgemm.batched, operands),
            "separate": partial(brgemm.separate, operands),
            "peak": partial(peak, expected),
            **peers.setups(rivals, "brgemm", operands),
        }
        race.case(name, expected, setups)
    race.finish()


def measure(run: Run) -> None:
    run = replace(run, threads=[1])
    measure_shapes(run, "float32 blocks of 16 to 64", ["f32"], BLOCKS, of_peak=0.9)
    measure_shapes(run, "float32 sweep", ["f32"], SWEEP, of_peer=1.05)
    measure_shapes(run, "float64 sweep", ["f64"], SWEEP)
    narrow = ["bf16", "f16", "i8", "u8i8"]
    measure_shapes(run, "narrow types, beside the float32 peak", narrow, CUBES, rivals=())
