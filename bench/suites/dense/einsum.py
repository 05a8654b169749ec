"""Tensor contractions with permuted modes."""

from dataclasses import replace
from functools import partial

import numpy as np

import fibril as fb
from bench import peers
from bench.harness import child, resident, threads
from bench.harness.check import check
from bench.harness.job import Job, Setup
from bench.harness.race import Comparison, Race, Work
from bench.harness.run import Run
from bench.harness.table import Table, as_size
from bench.harness.target import Target
from bench.suites.dense import contractions
from bench.suites.dense.contractions import Contraction

PEERS = ("numpy", "torch")
COMPARISONS = (Comparison("fibril", Target(1.6, 0.9)),)
BUDGET_FACTOR = 2  # The contenders take tens of milliseconds each.

LARGE = Contraction("adb,cd->cba", (320, 320, 128, 320))
WARM_UP = LARGE._replace(extents=(48, 48, 48, 48))
MAX_EXTRA_SHARE = 0.25  # Of the result, which is smaller than the large operand.
CHILD_SECONDS = 60


def fibril_job(subscripts: str, *operands: np.ndarray) -> Job:
    return Job(lambda: fb.einsum(subscripts, *operands), fb.Tensor.to_numpy)


def contenders(*problem: object) -> dict[str, Setup]:
    return {"fibril": partial(fibril_job, *problem), **peers.setups(PEERS, "einsum", *problem)}


def measure_time(run: Run) -> None:
    title = "Einsum, float32, results with any strides"
    race = Race(run, title, PEERS, COMPARISONS, show_limits=True)
    for name in run.select(contractions.ALL):
        case = contractions.ALL[name]
        operands = case.operands()
        problem = (case.subscripts, *operands)
        expected = np.ascontiguousarray(np.einsum(*problem, optimize=True))
        setups = contenders(*problem)
        size = sum(array.nbytes for array in (*operands, expected))
        race.case(name, expected, setups, Work(size, case.flops))
    race.finish()


def measure_in_child(count: int) -> dict[str, float]:
    """Fibril goes first, and has seen only a small case, so no workspace of its own is hidden."""
    threads.use(count)
    for setup in contenders(WARM_UP.subscripts, *WARM_UP.operands()).values():
        setup().call()
    operands = LARGE.operands()
    expected = np.ascontiguousarray(np.einsum(LARGE.subscripts, *operands, optimize=True))
    cells = {"operands": sum(operand.nbytes for operand in operands), "result": expected.nbytes}
    for contender, setup in contenders(LARGE.subscripts, *operands).items():
        job = setup()
        result, growth = resident.peak_growth(job.call)
        check(job.export(result), expected)
        cells[contender] = max(0, growth - expected.nbytes)
    return cells


def measure_memory(run: Run) -> None:
    count = run.threads[-1]
    title = f"Peak memory beyond the operands and the result, {LARGE.subscripts}, threads={count}"
    table = Table(run, title, dict.fromkeys(("operands", "result", "fibril", *PEERS), as_size))
    for name in run.select(["memory"]):
        cells = child.in_fresh_process(partial(measure_in_child, count), CHILD_SECONDS)
        table.add(name, cells)
        allowed = MAX_EXTRA_SHARE * cells["result"]
        met = cells["fibril"] <= allowed
        verdict = f"allowed {as_size(allowed)}: {'met' if met else 'MISSED'}"
        table.conclude(f"extra memory {as_size(cells['fibril'])}; {verdict}", met=met)
    table.finish()


def measure(run: Run) -> None:
    measure_time(replace(run, budget=BUDGET_FACTOR * run.budget))
    measure_memory(run)
