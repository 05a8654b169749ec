"""How far resident memory rises during one scan, beyond its results, in a fresh process."""

from collections.abc import Callable
from functools import partial

import numpy as np

import fibril as fb
from bench.harness import child, resident, threads
from bench.harness.run import Run
from bench.harness.table import Table, as_size
from bench.suites.scan import cumsum, linear, matmul_scan, operands

CHILD_SECONDS = 60
SLACK_BYTES = 6e6  # For generated code, and for rounding results up to huge pages.
TILE_BYTES = 2e6  # For each thread.
WARM_UP_SHRINK = 32

# Each makes a call from a number of steps. Only Mamba's scans allocate their results.
CASES: dict[str, tuple[int, Callable[[int], Callable[[], object]]]] = {
    "cumsum": (2**24, lambda n: cumsum.fibril_job(operands.summands((n,)), 0).call),
    "cumsum-first": (2**14, lambda n: cumsum.fibril_job(operands.summands((n, 1024)), 0).call),
    "linear-1": (2**24, lambda n: linear.fibril_job(*operands.recurrence(n, 1)).call),
    "linear-1024": (2**14, lambda n: linear.fibril_job(*operands.recurrence(n, 1024)).call),
    "matmul_scan": (2**24, lambda n: matmul_scan.matmul_job(operands.summands((n,)), 16).call),
    "ssd": (operands.STEPS, lambda n: partial(fb.scan.ssd, *operands.ssd_layer(n))),
    "selective": (
        operands.STEPS,
        lambda n: partial(fb.scan.selective, *operands.selective_layer(n)),
    ),
}


def measure_in_child(name: str, count: int) -> dict[str, float]:
    threads.use(count)
    steps, make_call = CASES[name]
    # This brings the compiler's pages in. At full size, it would leave scratch memory to reuse.
    make_call(steps // WARM_UP_SHRINK)()
    results, growth = resident.peak_growth(make_call(steps))
    new = sum(np.asarray(each).nbytes for each in results) if isinstance(results, tuple) else 0
    return {"results": new, "growth": growth, "excess": max(0, growth - new)}


def measure(run: Run) -> None:
    count = run.threads[-1]
    title = f"Peak memory, threads={count}: excess is growth less the new results"
    table = Table(run, title, dict.fromkeys(("results", "growth", "excess"), as_size))
    for name in run.select(CASES):
        try:
            call = partial(measure_in_child, name, count)
            table.add(name, child.in_fresh_process(call, CHILD_SECONDS))
        except (child.ChildError, TimeoutError) as error:
            run.fail(f"{name}: {error}")
    if table.rows:
        excess = max(row["excess"] for row in table.rows)
        allowed = SLACK_BYTES + count * TILE_BYTES
        met = excess <= allowed
        verdict = f"allowed {as_size(allowed)}: {'met' if met else 'MISSED'}"
        table.conclude(f"largest excess {as_size(excess)}; {verdict}", met=met)
    table.finish()
