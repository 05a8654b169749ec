"""The product of two sparse matrices, with counting and allocation. Only Fibril sorts its rows."""

from functools import partial

import fibril as fb
from bench import peers
from bench.harness import data, generate, ours
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

PROGRAM = "C(i,k) = A(i,j) * B(j,k)"
PEERS = ("mkl", "graphblas", "scipy")


def measure(run: Run) -> None:
    title = "SpGEMM, float64: A times A, or times a stored transpose where A is not square"
    race = Race(run, title, PEERS, [Comparison("fibril", Target(2.0, 0.9))])
    for name, a in data.matrices(run):
        b = a if a.shape[0] == a.shape[1] else generate.sorted_csr(a.T)
        expected = generate.sorted_csr(a @ b)
        operands = {"A": fb.tensor(a), "B": fb.tensor(b)}
        setups = {
            "fibril": partial(ours.job, PROGRAM, expected, format="csr", **operands),
            **peers.setups(PEERS, "spgemm", a, b),
        }
        race.case(name, expected, setups)
    race.finish()
