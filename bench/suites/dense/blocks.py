"""Products with a matrix of dense blocks, against peers that treat it as dense."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench import peers
from bench.harness import generate, ours
from bench.harness.job import Job, Setup
from bench.harness.race import Comparison, Race, Work
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.dense import matmul

SIZE = 2048
DENSITY = 0.1
BLOCK_SIZES = (16, 32)
SDDMM = "X(i,j) = S(i,j) * U(i,k) * V(j,k)"
PEERS = matmul.PEERS["float32"]
FORMS = ("bsr", "scipy-bsr", "const-csr")
BUDGET_FACTOR = 3  # Enough for three rounds of the dense peers.


def random_blocks(block: int) -> sp.bsr_array:
    side = SIZE // block
    count = round(DENSITY * side * side)
    places = np.sort(np.random.default_rng(block).choice(side * side, count, replace=False))
    columns = (places % side).astype(np.int32)
    bounds = np.searchsorted(places, side * np.arange(side + 1)).astype(np.int32)
    values = generate.dense((count, block, block), np.float32)
    return sp.bsr_array((values, columns, bounds), shape=(SIZE, SIZE))


def square(seed: int) -> np.ndarray:
    return generate.dense((SIZE, SIZE), np.float32, seed)


def constant_job(a: sp.bsr_array, b: np.ndarray) -> Job:
    kernel = fb.compile(matmul.PROGRAM, A=generate.sorted_csr(a), B=b, constant=["A"])
    return Job(lambda: kernel(B=b), ours.as_array)


def measure_spmm(run: Run) -> None:
    title = f"Block SpMM, float32, {SIZE} cubed, {DENSITY:.0%} of the blocks, A in three forms"
    comparisons = [Comparison(form, Target(7.5)) for form in FORMS]
    race = Race(run, title, PEERS, comparisons, show_limits=True)
    cases = {f"spmm-{block}": block for block in BLOCK_SIZES}
    for name in run.select(cases):
        a, b = random_blocks(cases[name]), square(seed=1)
        filled = generate.empty(a.shape, a.dtype)
        filled[...] = a.toarray()
        setups = {
            "bsr": partial(matmul.fibril_job, fb.tensor(a), b),
            "scipy-bsr": partial(matmul.fibril_job, a, b),
            "const-csr": partial(constant_job, a, b),
            **peers.setups(PEERS, "matmul", filled, b),
        }
        race.case(name, filled @ b, setups, Work(a.data.nbytes + 2 * b.nbytes, 2 * a.nnz * SIZE))
    race.finish()


def sample(s: sp.bsr_array, product: np.ndarray) -> sp.csr_array:
    return generate.sorted_csr(s.tocsr().multiply(product))


def sampled_afterwards(setup: Setup, s: sp.bsr_array) -> list[Job]:
    """Only the peer's dense product is timed."""
    made = setup()
    return [
        Job(job.call, lambda result, job=job: sample(s, job.export(result)))
        for job in (made if isinstance(made, list) else [made])
    ]


def sddmm_job(s: fb.Tensor, u: np.ndarray, v: np.ndarray) -> Job:
    layout = s.format
    return Job(lambda: fb.compute(SDDMM, S=s, U=u, V=v, format=layout), ours.as_matrix)


def measure_sddmm(run: Run) -> None:
    title = f"Block SDDMM, float32, {SIZE} cubed, {DENSITY:.0%} of the blocks; peers do not sample"
    race = Race(run, title, PEERS, [Comparison("bsr", Target())], show_limits=True)
    cases = {f"sddmm-{block}": block for block in BLOCK_SIZES}
    for name in run.select(cases):
        s, u, v = random_blocks(cases[name]), square(seed=1), square(seed=2)
        setups = {"bsr": partial(sddmm_job, fb.tensor(s), u, v)}
        for peer, setup in peers.setups(PEERS, "matmul", u, v.T).items():
            setups[peer] = partial(sampled_afterwards, setup, s)
        work = Work(2 * s.data.nbytes + u.nbytes + v.nbytes, 2 * s.nnz * SIZE)
        race.case(name, sample(s, u @ v.T), setups, work)
    race.finish()


def measure(run: Run) -> None:
    run = replace(run, budget=BUDGET_FACTOR * run.budget)
    measure_spmm(run)
    measure_sddmm(run)
