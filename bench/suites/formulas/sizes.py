"""What a size costs the first time, once others of its class have been seen."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import fibril as fb
from bench.harness import threads
from bench.harness.run import Run
from bench.harness.table import Table, as_ratio, as_time

WIDTH = 256
LENGTHS = range(40, 400)
MOST_RATIO = 1.1
BLOCK = "H(t,k) = tanh(sum(c, X(t,c) * W(c,k))); loss = sum(t, k, H(t,k)**2)"

Call = Callable[[np.ndarray], object]


def calls() -> dict[str, Call]:
    weight = np.random.default_rng(5).standard_normal((WIDTH, WIDTH), np.float32) / WIDTH
    return {
        "linear": fb.nn.Linear(weight),
        "formula": lambda x: fb.compute(BLOCK, X=x, W=weight),
        "gradient": lambda x: fb.gradient(BLOCK, X=x, W=weight)(X=x, W=weight),
    }


def seconds(call: Call, x: np.ndarray) -> float:
    start = time.perf_counter()
    call(x)
    return time.perf_counter() - start


def measure(run: Run) -> None:
    threads.use(run.threads[0])
    title = f"Lengths {LENGTHS[0]} to {LENGTHS[-1]}, of which every third warms up; mean times"
    table = Table(run, title, {"new": as_time, "repeated": as_time, "new/repeated": as_ratio})
    rows = np.ones((LENGTHS[-1], WIDTH), np.float32)
    named = calls()
    for name in run.select(named):
        for length in LENGTHS[::3]:
            named[name](rows[:length])
        pairs = [
            [seconds(named[name], rows[:length]) for _ in range(2)] for length in LENGTHS[1::3]
        ]
        new, repeated = map(statistics.mean, zip(*pairs, strict=True))
        table.add(name, {"new": new, "repeated": repeated, "new/repeated": new / repeated})
    if table.rows:
        met = all(row["new/repeated"] <= MOST_RATIO for row in table.rows)
        table.conclude(f"at most {MOST_RATIO}: {'met' if met else 'MISSED'}", met=met)
    table.finish()
