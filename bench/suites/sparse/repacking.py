"""What the copy of a reused Tensor costs, in calls of the SpMV that it replaces."""

import statistics
from functools import partial

import scipy.sparse as sp

import fibril as fb
from bench.harness import data, generate, threads, timing
from bench.harness.run import Run
from bench.harness.table import Table, as_ratio, as_time
from bench.suites.sparse.spmv import WARMING_CALLS

MOST_CALLS = 20


def times_of_calls(a: sp.csr_array) -> list[float]:
    call = partial(fb.tensor(a).__matmul__, generate.dense((a.shape[1],)))
    return [timing.seconds_per_call(call) for _ in range(WARMING_CALLS)]


def measure(run: Run) -> None:
    threads.use(1)
    columns = dict.fromkeys(("before", "repacking", "after"), as_time) | {"calls": as_ratio}
    table = Table(run, "Repacking for SpMV, on one thread, with the kernels compiled", columns)
    for name, a in data.matrices(run):
        times_of_calls(a)
        times = times_of_calls(a)
        before, after = statistics.median(times[:5]), statistics.median(times[-5:])
        cost = max(times[1:]) - after
        table.add(
            name, {"before": before, "repacking": cost, "after": after, "calls": cost / before}
        )
    if table.rows:
        most = max(row["calls"] for row in table.rows)
        met = most <= MOST_CALLS
        table.conclude(
            f"at most {most:.1f} calls; target {MOST_CALLS}: {'met' if met else 'MISSED'}", met=met
        )
    table.finish()
