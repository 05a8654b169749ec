"""Sums of sparse matrices whose patterns overlap in part."""

from functools import partial

import fibril as fb
from bench import peers
from bench.harness import data, generate, ours
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

PEERS = ("mkl", "graphblas", "scipy")


def measure_sum(run: Run, names: str, target: Target) -> None:
    program = "S(i,j) = " + " + ".join(f"{name}(i,j)" for name in names)
    title = f"{program}, float64: each later term is A with half of its entries moved"
    race = Race(run, title, PEERS, [Comparison("fibril", target)])
    for case, a in data.matrices(run):
        others = [generate.perturbed_matrix(a, seed) for seed in range(1, len(names))]
        expected = generate.sorted_csr(sum(others, start=a))
        operands = dict(zip(names, map(fb.tensor, (a, *others)), strict=True))
        setups = {
            "fibril": partial(ours.job, program, expected, format="csr", **operands),
            **peers.setups(PEERS, "add", a, *others),
        }
        race.case(case, expected, setups)
    race.finish()


def measure(run: Run) -> None:
    measure_sum(run, "AB", Target(1.3, 0.9))
    measure_sum(run, "ABC", Target(1.8))
