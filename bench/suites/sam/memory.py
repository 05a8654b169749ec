"""Peak memory with bounded queues, which must not grow with the number of cycles."""

from functools import partial

import numpy as np

import fibril as fb
from bench.harness import child, resident
from bench.harness.run import Run
from bench.harness.table import Table, as_size
from bench.suites.sam import operands

CHILD_SECONDS = 120
SLACK_BYTES = 1e6  # The operands and the result do grow, with the root of the cycles.
CASES = {"diagonal-300": 300, "diagonal-3000": 3000}


def square_diagonal(size: int) -> int:
    B = fb.from_coo([np.arange(size)] * 2, np.ones(size), (size, size), format="ss")
    return fb.simulate(operands.SPMSPM, order="ijk", fifo_depth=2, B=B, C=B).cycles


def measure_in_child(size: int) -> dict[str, int]:
    square_diagonal(10)  # This brings the code's pages in.
    cycles, growth = resident.peak_growth(partial(square_diagonal, size))
    return {"cycles": cycles, "growth": growth}


def measure(run: Run) -> None:
    title = "Peak memory of inner-product SpM*SpM with queues of depth 2, in a fresh process"
    table = Table(run, title, {"cycles": str, "growth": as_size})
    for name in run.select(CASES):
        call = partial(measure_in_child, CASES[name])
        table.add(name, child.in_fresh_process(call, CHILD_SECONDS))
    if len(table.rows) == len(CASES):
        excess = max(0, table.rows[-1]["growth"] - table.rows[0]["growth"])
        met = excess <= SLACK_BYTES
        verdict = f"allowed {as_size(SLACK_BYTES)}: {'met' if met else 'MISSED'}"
        table.conclude(f"the longer run takes {as_size(excess)} more; {verdict}", met=met)
    table.finish()
