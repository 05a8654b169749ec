"""Counting triangles from the strictly lower triangle of a symmetrised graph."""

from functools import partial

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench import peers
from bench.harness import data, generate, ours
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

PROGRAM = "t = L(i,j) * L(j,k) * L(i,k)"
PEERS = ("graphblas",)


def lower_triangle(graph: sp.csr_array) -> sp.csr_array:
    lower = generate.sorted_csr(sp.tril(graph + graph.T, k=-1))
    lower.data = np.ones(lower.nnz, np.int32)
    return lower


def measure(run: Run) -> None:
    title = "Triangle count, int32, against the fastest of six masked products"
    race = Race(run, title, PEERS, [Comparison("fibril", Target(2.5, 1.0))])
    for name, graph in data.matrices(run):
        if graph.shape[0] != graph.shape[1]:
            race.table.note(name, "left out: not square")
            continue
        lower = lower_triangle(graph)
        expected = (lower @ lower).multiply(lower).sum()
        setups = {
            "fibril": partial(ours.job, PROGRAM, expected, L=fb.tensor(lower)),
            **peers.setups(PEERS, "triangles", lower),
        }
        race.case(name, expected, setups)
    race.finish()
