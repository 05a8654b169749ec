"""Simulated cycles a second on inner-product SpM*SpM. The simulator uses one core."""

import statistics
import timeit
from functools import partial

import fibril as fb
from bench.harness import threads
from bench.harness.run import Run
from bench.harness.table import Table, as_time
from bench.suites.sam import operands

TARGET = 7e6
ROUNDS = 5

# Rows of B, and the depth of queues. With 250 rows the sizes are those of the reference's case.
CASES = {"250": (250, None), "1000": (1000, None), "250-depth2": (250, 2)}


def as_millions(rate: float) -> str:
    return f"{rate / 1e6:.1f} M"


def measure(run: Run) -> None:
    threads.use(1)
    title = "Inner-product SpM*SpM, n x 100 x n at 5%: the whole call, with planning and lowering"
    table = Table(run, title, {"cycles": str, "time": as_time, "cycles/s": as_millions})
    for name in run.select(CASES):
        rows, depth = CASES[name]
        tensors = {
            "B": operands.random(rows, 100, density=0.05),
            "C": operands.random(100, rows, density=0.05),
        }
        call = partial(fb.simulate, operands.SPMSPM, order="ijk", fifo_depth=depth, **tensors)
        result = call()
        if not operands.is_right(result, operands.SPMSPM, tensors):
            run.fail(f"{name}: wrong values")
        time = statistics.median(timeit.repeat(call, number=1, repeat=ROUNDS))
        table.add(name, {"cycles": result.cycles, "time": time, "cycles/s": result.cycles / time})
    if table.rows:
        slowest = min(row["cycles/s"] for row in table.rows)
        met = slowest >= TARGET
        verdict = f"target {as_millions(TARGET)}: {'met' if met else 'MISSED'}"
        table.conclude(f"slowest {as_millions(slowest)}; {verdict}", met=met)
    table.finish()
