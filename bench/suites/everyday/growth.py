"""Whether time and peak memory follow the entries, where a careless plan would square them."""

from functools import partial
from typing import Any

from bench.harness import child, resident, threads, timing
from bench.harness.run import Run
from bench.harness.table import Table, as_ratio, as_size
from bench.suites.everyday.contest import setups_of
from bench.suites.everyday.inputs import Inputs

ENTRIES = 1_000_000
GROWTH = 10
MOST_MEMORY_GROWTH = 12
MEMORY_NOISE = 4e6  # Growth below this is code and page rounding, not data.
CASES = (
    *("group-sums", "one-hot-sums", "top-10", "messages", "laplacian", "sparse-triu"),
    *("sparse-diags", "sparse-permute", "sparse-variance", "sparse-distances", "nmf-loss"),
    *("least-neighbour", "frontier", "from-dense", "scatter-to-csr"),
)


def measure_size(name: str, entries: int, count: int) -> dict[str, float]:
    from bench.suites.everyday.operations import OPERATIONS

    threads.use(count)
    setups_of(OPERATIONS[name], Inputs(10_000))["fibril"]().call()  # Brings in the compiler.
    setups = setups_of(OPERATIONS[name], Inputs(entries))
    jobs: dict[str, Any] = {library: setup() for library, setup in setups.items()}
    _, peak = resident.peak_growth(jobs["fibril"].call)
    seconds = timing.interleave({library: job.call for library, job in jobs.items()}, budget=0.1)
    return {"peak": peak, "time": seconds.pop("fibril"), "peer": min(seconds.values())}


def measure(run: Run) -> None:
    count = run.threads[-1]
    columns = {"x time": as_ratio, "x peer's time": as_ratio, "peak": as_size, "x peak": as_ratio}
    title = f"From {ENTRIES:,} entries to {GROWTH} times as many, threads={count}"
    table = Table(run, title, columns)
    for name in run.select(CASES):
        small, large = (
            child.in_fresh_process(partial(measure_size, name, entries, count), 120)
            for entries in (ENTRIES, GROWTH * ENTRIES)
        )
        cells = {"x time": large["time"] / small["time"], "peak": large["peak"]}
        cells["x peer's time"] = large["peer"] / small["peer"]
        cells["x peak"] = max(large["peak"], MEMORY_NOISE) / max(small["peak"], MEMORY_NOISE)
        table.add(name, cells)
    if table.rows:
        worst = max(row["x peak"] for row in table.rows)
        met = worst <= MOST_MEMORY_GROWTH
        verdict = f"allowed {MOST_MEMORY_GROWTH}: {'met' if met else 'MISSED'}"
        table.conclude(f"largest x peak {worst:.2f}; {verdict}", met=met)
        faster = [row["case"] for row in table.rows if row["x time"] > row["x peer's time"]]
        table.conclude(f"time grew faster than the peer's: {', '.join(faster) or 'none'}")
    table.finish()
