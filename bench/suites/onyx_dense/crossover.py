"""The sparsity above which a sparse matrix product on Onyx is quicker than the dense one."""

import itertools
import math

import numpy as np

import fibril as fb
from bench.harness.run import Run
from bench.harness.table import Table, as_time
from bench.suites.onyx_dense import cases

SIDE = 512
COMPARED_DENSITY = 0.01  # The search goes at least this far, for the published gains.
# A denser product takes longer to simulate, so the search starts at the sparse end.
DENSITIES = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.11, 0.2, 0.5)
PUBLISHED_SPARSITY = 0.89
PUBLISHED_GAINS = {0.001: 165, 0.01: 23.1, 0.11: 1}
GAINS = {"gain running": "running", "gain": "time"}


def times_of(result: fb.Simulation) -> dict[str, float]:
    return {"running": cases.running_seconds(result), "time": result.seconds}


def sparse_operands(dense: dict[str, np.ndarray], density: float) -> dict[str, fb.Tensor]:
    rng = np.random.default_rng(0)
    return {
        name: fb.tensor(values * (rng.random(values.shape) < density), format="ss")
        for name, values in dense.items()
    }


def describe_crossing(gains: list[float]) -> str:
    """Between the two densities around it, the gain is taken to follow a power law."""
    for (low, above), (high, below) in itertools.pairwise(zip(DENSITIES, gains, strict=False)):
        if above >= 1 > below:
            density = low * (high / low) ** (math.log(above) / math.log(above / below))
            return f"above a sparsity of {1 - density:.2%}"
    return "at every sparsity tried" if gains[-1] >= 1 else "at no sparsity tried"


def measure(run: Run) -> None:
    if not run.select(["matmul"]):
        return
    title = f"A {SIDE} x {SIDE} product in int16: estimated times, and the gain from sparsity"
    columns = {"result": str, "running": as_time, "time": as_time}
    table = Table(run, title, columns | dict.fromkeys((*GAINS, "published"), "{:.3g}".format))
    program = "C(i,j) = int16(sum(k, A(i,k) * B(k,j)))"
    operands = dict(zip("AB", cases.words(2, SIDE, SIDE), strict=True))
    checked = cases.check(program, operands)
    dense = times_of(checked.result)
    table.add(f"dense, {checked.unroll}", {"result": checked.verdict(run, "dense"), **dense})
    for density in DENSITIES:
        name = f"{1 - density:.2%} sparse"
        checked = cases.check(program, sparse_operands(operands, density), order="ijk")
        times = times_of(checked.result)
        gains = {gain: dense[kind] / times[kind] for gain, kind in GAINS.items()}
        published = {"published": PUBLISHED_GAINS[density]} if density in PUBLISHED_GAINS else {}
        table.add(name, {"result": checked.verdict(run, name)} | times | gains | published)
        if max(gains.values()) < 1 and density >= COMPARED_DENSITY:
            break
    for gain, kind in GAINS.items():
        crossing = describe_crossing([row[gain] for row in table.rows[1:]])
        table.conclude(f"by `{kind}`, sparse wins {crossing}; published: {PUBLISHED_SPARSITY:.0%}")
    table.finish()
