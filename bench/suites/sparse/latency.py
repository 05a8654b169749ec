"""The time to the first result of a new kernel, and the cost of calling a cached one."""

import statistics
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench import peers
from bench.harness import child, generate, native, ours, timing
from bench.harness.job import DeclinedError, Job, explain_error
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.table import Table, as_ratio, as_time
from bench.harness.target import Target, summarise
from bench.suites.sparse import kernels
from bench.suites.sparse.first_result import time_first_result

ROUNDS = 3
CHILD_SECONDS = 30
TINY_SIZES = (10, 100)


def one_round(problem: kernels.Problem) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="fibril-bench-") as folder:
        call = partial(time_first_result, problem)
        importing, new = child.in_fresh_process(call, CHILD_SECONDS, kernel_cache=folder)
        _, cached = child.in_fresh_process(call, CHILD_SECONDS, kernel_cache=folder)
        build = partial(native.compile_shared, "spmv", Path(folder) / "spmv.so")
        compiler = timing.seconds_per_call(build)
    return {"import": importing, "new": new, "from disk": cached, "cc": compiler}


def measure_first_results(run: Run) -> None:
    title = "First result in a fresh process (aim: 30 ms), and `cc -O3 -shared` on a CSR SpMV loop"
    columns = dict.fromkeys(("import", "new", "from disk", "cc"), as_time) | {"cc/new": as_ratio}
    table = Table(run, title, columns)
    for name in run.select(kernels.ALL):
        problem = kernels.ALL[name](generate.banded(1000, per_row=8, width=100))
        try:
            rounds = [one_round(problem) for _ in range(ROUNDS)]
        except (child.ChildError, TimeoutError, DeclinedError) as error:
            table.add(name, {})
            table.note(name, explain_error(error))
            if not isinstance(error, DeclinedError):
                run.fail(f"{name}: {error}")
            continue
        cells = {key: statistics.median(times[key] for times in rounds) for key in rounds[0]}
        table.add(name, cells | {"cc/new": cells["cc"] / cells["new"]})
    ratios = {row["case"]: row.get("cc/new") for row in table.rows}
    summarise(table, "cc/new", ratios, Target(worst=1.0))
    table.finish()


def kernel_job(a: sp.csr_array, x: np.ndarray) -> Job:
    kernel = fb.compile(kernels.SPMV, A=fb.tensor(a), x=x)
    return Job(lambda: kernel(x=x), ours.as_array)


def compute_job(a: sp.csr_array | fb.Tensor, x: np.ndarray) -> Job:
    program = kernels.SPMV
    return Job(lambda: fb.compute(program, A=a, x=x), ours.as_array)


def measure_cached_calls(run: Run) -> None:
    title = "A cached tiny SpMV that allocates its result: kernel(x=x), and compute on each operand"
    comparisons = [
        Comparison("kernel", Target(worst=1.0)),
        Comparison("compute", Target()),
        Comparison("compute raw", Target()),
    ]
    race = Race(replace(run, threads=run.threads[-1:]), title, ["scipy"], comparisons)
    sizes = {f"{size}x{size}": size for size in TINY_SIZES}
    for name in run.select(sizes):
        a = generate.banded(sizes[name], per_row=3, width=4)
        x = generate.dense((sizes[name],))
        setups = {
            "kernel": partial(kernel_job, a, x),
            "compute": partial(compute_job, fb.tensor(a), x),
            "compute raw": partial(compute_job, a, x),
            **peers.setups(["scipy"], "spmv", a, x),
        }
        race.case(name, a @ x, setups)
    race.finish()


def measure(run: Run) -> None:
    measure_first_results(run)
    measure_cached_calls(run)
