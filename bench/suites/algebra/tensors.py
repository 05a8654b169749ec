"""The kernels of tensor decomposition, in float64. Every contender gets the same mode order."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench import peers
from bench.harness import data, generate, ours
from bench.harness.coo import Coo
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

RANK = 32
INDICES = "ijklmn"
LIBRARIES = ("pydata", "pyttb", "tensora")
PEERS = ("loops", *LIBRARIES)


def start_race(run: Run, title: str, over_loops: float) -> Race:
    comparisons = [
        Comparison("fibril", Target(3)),
        Comparison("fibril", Target(over_loops), "loops"),
    ]
    return Race(run, title, LIBRARIES, comparisons)


def as_csf(x: Coo) -> fb.Tensor:
    return fb.from_coo(x.coords, x.values, x.shape, format="csf")


def fibers_times(x: Coo, operand: np.ndarray) -> np.ndarray:
    """Multiplies each fiber of the last mode by a vector or a matrix."""
    positions, coordinates = x.levels[-1]
    shape = (len(positions) - 1, x.shape[-1])
    return sp.csr_array((x.values, coordinates, positions), shape=shape) @ operand


def expected_mttkrp(x: Coo, factors: Sequence[np.ndarray]) -> np.ndarray:
    rows = fibers_times(x, factors[-1])
    coords = x.coords[:-1, x.levels[-1].positions[:-1]]
    for coordinates, factor in zip(coords[1:], factors[:-1], strict=True):
        rows *= factor[coordinates]
    result = np.zeros((x.shape[0], RANK))
    np.add.at(result, coords[0], rows)
    return result


def fibril_mttkrp(x: Coo, factors: Sequence[np.ndarray]) -> Job:
    indices = INDICES[: x.ndim]
    named = {f"U{index}": factor for index, factor in zip(indices[1:], factors, strict=True)}
    product = " * ".join(f"U{index}({index},r)" for index in indices[1:])
    program = f"M(i,r) = X({','.join(indices)}) * {product}"
    kernel = fb.compile(program, X=as_csf(x), constant=["X"], **named)
    out = generate.output_like(factors[0], x.shape[0])
    return Job(lambda: kernel(out=out), lambda _: out)


def measure_mttkrp(run: Run, tensors: dict[str, Coo]) -> None:
    title = f"MTTKRP, rank {RANK}, X constant and stored with the result's mode first"
    race = start_race(run, title, over_loops=1.3)
    for name, tensor in tensors.items():
        for mode in range(tensor.ndim):
            others = [other for other in range(tensor.ndim) if other != mode]
            x = tensor.transposed([mode, *others])
            factors = [generate.dense((tensor.shape[other], RANK), seed=other) for other in others]
            setups = {
                "fibril": partial(fibril_mttkrp, x, factors),
                **peers.setups(PEERS, "mttkrp", x, factors),
            }
            race.case(f"{name} mode {mode}", expected_mttkrp(x, factors), setups)
    race.finish()


def measure_ttv(run: Run, tensors: dict[str, Coo]) -> None:
    race = start_race(run, "TTV on the last mode, with a sparse result", over_loops=1.0)
    for name, x in tensors.items():
        kept = ",".join(INDICES[: x.ndim - 1])
        program = f"Y({kept}) = X({kept},z) * v(z)"
        v = generate.dense((x.shape[-1],))
        expected = x.with_fibers_replaced(fibers_times(x, v))
        levels = "s" * (x.ndim - 1)
        job = partial(ours.job, program, expected, X=as_csf(x), v=v, format=levels)
        race.case(name, expected, {"fibril": job, **peers.setups(PEERS, "ttv", x, v)})
    race.finish()


def measure_ttm(run: Run, tensors: dict[str, Coo]) -> None:
    title = f"TTM on the last mode, rank {RANK}, with a dense row for each fiber"
    race = start_race(run, title, over_loops=1.3)
    for name, x in tensors.items():
        kept = ",".join(INDICES[: x.ndim - 1])
        program = f"Y({kept},r) = X({kept},z) * U(z,r)"
        u = generate.dense((x.shape[-1], RANK))
        expected = x.with_fibers_replaced(fibers_times(x, u))
        levels = "s" * (x.ndim - 1) + "d"
        job = partial(ours.job, program, expected, X=as_csf(x), U=u, format=levels)
        race.case(name, expected, {"fibril": job, **peers.setups(PEERS, "ttm", x, u)})
    race.finish()


def expected_inner(x: Coo, y: Coo) -> float:
    keys = (np.ravel_multi_index(tuple(tensor.coords), tensor.shape) for tensor in (x, y))
    _, in_x, in_y = np.intersect1d(*keys, assume_unique=True, return_indices=True)
    return float(np.sum(x.values[in_x] * y.values[in_y]))


def measure_inner(run: Run, tensors: dict[str, Coo]) -> None:
    title = "Inner product: Y is X with half of its entries moved"
    race = start_race(run, title, over_loops=1.0)
    for name, x in tensors.items():
        indices = ",".join(INDICES[: x.ndim])
        program = f"t = X({indices}) * Y({indices})"
        y = generate.perturbed_tensor(x, seed=1)
        expected = expected_inner(x, y)
        job = partial(ours.job, program, expected, X=as_csf(x), Y=as_csf(y))
        race.case(name, expected, {"fibril": job, **peers.setups(PEERS, "inner", x, y)})
    race.finish()


def measure(run: Run) -> None:
    tensors = data.tensors(run)
    for measure_kernel in (measure_mttkrp, measure_ttv, measure_ttm, measure_inner):
        measure_kernel(run, tensors)
