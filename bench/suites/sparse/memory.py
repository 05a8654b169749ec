"""How far resident memory rises while a kernel is compiled and run once, in a fresh process."""

from functools import partial
from pathlib import Path

import fibril as fb
from bench.harness import child, data, generate, ours, resident, threads
from bench.harness.check import check
from bench.harness.run import Run
from bench.harness.table import Table, as_size
from bench.suites.sparse import kernels

LARGEST_CASES = 2  # Smaller inputs are lost in the noise of the allocator.
CHILD_SECONDS = 60
SLACK_BYTES = 8e6  # For generated code, workspaces and rounding up to huge pages.
REPACKED_COPIES = 2  # A constant operand is copied, and may be repacked once.
VARIANTS = (("spmv", False), ("spmv", True), ("spmm", False), ("spmm", True), ("sddmm", False))


def measure_in_child(kernel: str, constant: bool, path: Path, count: int) -> dict[str, float]:
    threads.use(count)
    program, matrix, dense, options, expected = kernels.ALL[kernel](data.load_matrix(path))
    options = options | ({"constant": ["A"]} if constant else {})
    a = fb.tensor(matrix)
    # The compiler's own pages are not the kernel's cost: bring them in first.
    fb.compute("y(i) = x(i) * x(i) + x(i)", x=generate.dense((100,)))
    result, growth = resident.peak_growth(lambda: fb.compile(program, A=a, **dense, **options)())
    check(ours.export_like(result, expected), expected)
    # A sparse result shares the pattern of A, so only its values are new.
    result_size = kernels.size_of(expected.data if "format" in options else expected)
    copies = REPACKED_COPIES * kernels.size_of(matrix) if constant else 0
    return {
        "A": kernels.size_of(matrix),
        "result": result_size,
        "growth": growth,
        "excess": growth - result_size - copies,
    }


def measure(run: Run) -> None:
    count = run.threads[-1]
    title = (
        f"Peak memory, threads={count}: excess is growth less the result and a constant's copies"
    )
    sizes = dict.fromkeys(("A", "result", "growth", "excess"), as_size)
    table = Table(run, title, {"kernel": str, "constant": str} | sizes)
    for name, path in list(data.files(run, "matrices", "bench").items())[-LARGEST_CASES:]:
        for kernel, constant in VARIANTS:
            call = partial(measure_in_child, kernel, constant, path.resolve(), count)
            try:
                cells = child.in_fresh_process(call, CHILD_SECONDS)
            except (child.ChildError, TimeoutError) as error:
                run.fail(f"{name}, {kernel}: {error}")
                continue
            table.add(name, {"kernel": kernel, "constant": constant} | cells)
    if table.rows:
        excess = max(row["excess"] for row in table.rows)
        met = excess <= SLACK_BYTES
        verdict = f"allowed {as_size(SLACK_BYTES)}: {'met' if met else 'MISSED'}"
        table.conclude(f"largest excess {as_size(excess)}; {verdict}", met=met)
    table.finish()
