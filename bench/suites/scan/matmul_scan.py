"""MatMulScan's own speed. It is meant for matrix units, so it has no target here."""

from functools import partial

import numpy as np

from bench import peers
from bench.harness import generate, ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.scan import cumsum, operands
from fibril.scan import matmul_scan

CASES = {f"2^{power}-s{s}": (2**power, s) for power in (12, 18, 22) for s in (2, 8, 16, 64)}


def matmul_job(x: np.ndarray, radix: int) -> Job:
    out = generate.output_like(x, len(x))
    return Job(lambda: matmul_scan(x, radix, out=out)[0], ours.as_array)


def measure(run: Run) -> None:
    comparisons = [Comparison("matmul", Target(), against) for against in (None, "cumsum")]
    title = "MatMulScan, float32, by length and radix; cumsum is Fibril's"
    race = Race(run, title, cumsum.PEERS, comparisons, own=["cumsum"])
    for name in run.select(CASES):
        length, radix = CASES[name]
        x = operands.summands((length,))
        setups = {
            "matmul": partial(matmul_job, x, radix),
            "cumsum": partial(cumsum.fibril_job, x, 0),
            **peers.setups(cumsum.PEERS, "cumsum", x, 0),
        }
        race.case(name, np.cumsum(x), setups)
    race.finish()
