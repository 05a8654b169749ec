"""Whether time and memory follow the work: ten times the entries, then far more empty rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench.harness import child, generate, ours, resident, threads, timing
from bench.harness.check import Result, check
from bench.harness.coo import Coo
from bench.harness.generate import sorted_csr
from bench.harness.run import Run
from bench.harness.table import Table, as_ratio, as_size, as_time

ROWS = 30_000
GROWTH = 10
# Spreading the rows this far apart makes 3e8 and 3e12 of them: 32-bit and 64-bit coordinates.
STRETCHES = (10**4, 10**8)
CHILD_SECONDS = 30
ALLOWED_EXCESS = 2  # The larger input leaves the caches, so it may cost this much more per entry.
MEMORY_NOISE = 4e6  # Growth below this is code and page rounding, not data.


class Formula(NamedTuple):
    program: str
    reference: Callable[[sp.csr_array, sp.csr_array], Result]


FORMULAS = {
    "A+B": Formula("C(i,j) = A(i,j) + B(i,j)", lambda a, b: a + b),
    "A+B^T": Formula("C(i,j) = A(i,j) + B(j,i)", lambda a, b: a + b.T),
    "A*B": Formula("C(i,k) = A(i,j) * B(j,k)", lambda a, b: a @ b),
    "A^T*B": Formula("C(i,k) = A(j,i) * B(j,k)", lambda a, b: a.T @ b),
    "triangles": Formula("t = A(i,j) * B(j,k) * A(i,k)", lambda a, b: (a @ b).multiply(a).sum()),
}


class Size(NamedTuple):
    rows: int
    stretch: int  # Every coordinate and extent is multiplied by this.
    format: str


def stretched(matrix: sp.sparray, stretch: int) -> Coo:
    entries = sorted_csr(matrix).tocoo()
    shape = tuple(extent * stretch for extent in entries.shape)
    return Coo(np.array(entries.coords, np.int64) * stretch, entries.data, shape)


def prepare(formula: Formula, size: Size) -> tuple[timing.Call, int]:
    """Returns a checked kernel, and the memory that its first call took."""
    matrices = [generate.banded(size.rows, per_row=5, width=50, seed=seed) for seed in (1, 2)]
    expected = formula.reference(*matrices)
    arguments: dict[str, Any] = {}
    for name, matrix in zip("AB", matrices, strict=True):
        operand = stretched(matrix, size.stretch)
        tensor = fb.from_coo(operand.coords, operand.values, operand.shape, format=size.format)
        arguments[name] = tensor
    if sp.issparse(expected):
        expected = stretched(expected, size.stretch)
        arguments["format"] = size.format
    kernel = fb.compile(formula.program, **arguments)
    result, growth = resident.peak_growth(kernel)
    check(ours.export_like(result, expected), expected)
    return kernel, growth


def measure_in_child(name: str, before: Size, after: Size, count: int) -> dict[str, float]:
    threads.use(count)
    prepare(FORMULAS[name], before._replace(rows=200))  # Brings in the compiler's own pages.
    small, small_growth = prepare(FORMULAS[name], before)
    large, large_growth = prepare(FORMULAS[name], after)
    seconds = timing.interleave({"time": small, "time after": large}, budget=0.1)
    return seconds | {
        "x time": seconds["time after"] / seconds["time"],
        "peak": small_growth,
        "peak after": large_growth,
        "x peak": max(large_growth, MEMORY_NOISE) / max(small_growth, MEMORY_NOISE),
    }


def measure_step(run: Run, title: str, before: Size, after: Size) -> None:
    count = run.threads[-1]
    columns = {"time": as_time, "time after": as_time, "x time": as_ratio}
    columns |= {"peak": as_size, "peak after": as_size, "x peak": as_ratio}
    table = Table(run, f"{title}, threads={count}", columns)
    for name in run.select(FORMULAS):
        call = partial(measure_in_child, name, before, after, count)
        try:
            table.add(name, child.in_fresh_process(call, CHILD_SECONDS))
        except (child.ChildError, TimeoutError) as error:
            run.fail(f"{title}: {name}: {error}")
    work = after.rows / before.rows
    for column in ("x time", "x peak") if table.rows else ():
        worst = max(row[column] for row in table.rows)
        met = worst <= ALLOWED_EXCESS * work
        verdict = f"allowed {ALLOWED_EXCESS * work:g}: {'met' if met else 'MISSED'}"
        table.conclude(f"largest {column} {worst:.2f} for {work:g} x the work; {verdict}", met=met)
    table.finish()


def measure(run: Run) -> None:
    title = f"Banded CSR, from {ROWS:,} rows to {GROWTH} times as many"
    measure_step(run, title, Size(ROWS, 1, "csr"), Size(GROWTH * ROWS, 1, "csr"))
    near, far = STRETCHES
    title = f"Hypersparse DCSR, the same entries in {ROWS * near:.0e} rows and in {ROWS * far:.0e}"
    measure_step(run, title, Size(ROWS, near, "dcsr"), Size(ROWS, far, "dcsr"))
