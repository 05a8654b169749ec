"""Sums of sparse matrices whose patterns overlap in part."""

from collections.abc import Callable
from functools import partial

import scipy.sparse as sp

import fibril as fb
from bench import peers
from bench.harness import data, generate, ours
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

PEERS = ("mkl", "graphblas", "scipy")


def moved(a: sp.csr_array, count: int) -> list[sp.csr_array]:
    return [generate.perturbed_matrix(a, seed) for seed in range(1, count + 1)]


def transposed(a: sp.csr_array, _count: int) -> list[sp.csr_array]:
    return [generate.sorted_csr(a.T) if a.shape[0] == a.shape[1] else a.copy()]


TERMS = {moved: "A with half of its entries moved", transposed: "A's stored transpose"}


def measure_sum(
    run: Run, names: str, make: Callable[[sp.csr_array, int], list[sp.csr_array]], target: Target
) -> None:
    program = "S(i,j) = " + " + ".join(f"{name}(i,j)" for name in names)
    title = f"{program}, float64: each later term is {TERMS[make]}"
    race = Race(run, title, PEERS, [Comparison("fibril", target)])
    for case, a in data.matrices(run):
        others = make(a, len(names) - 1)
        expected = generate.sorted_csr(sum(others, start=a))
        operands = dict(zip(names, map(fb.tensor, (a, *others)), strict=True))
        setups = {
            "fibril": partial(ours.job, program, expected, format="csr", **operands),
            **peers.setups(PEERS, "add", a, *others),
        }
        race.case(case, expected, setups)
    race.finish()


def measure(run: Run) -> None:
    measure_sum(run, "AB", moved, Target(1.6, 1.0))
    measure_sum(run, "AB", transposed, Target(1.6, 1.0))
    measure_sum(run, "ABC", moved, Target(1.8))
