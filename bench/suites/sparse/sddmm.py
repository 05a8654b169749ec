"""A dense product sampled at a sparse matrix's entries. MKL has no such kernel."""

from functools import partial

import fibril as fb
from bench import peers
from bench.harness import data, ours
from bench.harness.race import Comparison, Race, Work
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.sparse import kernels

PEERS = ("graphblas", "scipy")
COMPARISONS = (Comparison("fibril", Target(5, 2.5)), Comparison("fibril", Target(0.9), "loops"))


def measure(run: Run) -> None:
    race = Race(run, f"SDDMM, float32, k = {kernels.WIDTH}", PEERS, COMPARISONS, show_limits=True)
    for name, matrix in data.matrices(run):
        program, a, dense, options, expected = kernels.sddmm(matrix)
        setups = {
            "fibril": partial(ours.job, program, expected, A=fb.tensor(a), **dense, **options),
            **peers.setups(("loops", *PEERS), "sddmm", a, *dense.values()),
        }
        size = sum(map(kernels.size_of, (a, *dense.values(), expected.data)))
        race.case(name, expected, setups, Work(size, 2 * a.nnz * kernels.WIDTH))
    race.finish()
