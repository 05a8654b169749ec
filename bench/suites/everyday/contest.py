"""Races an operation, given as a formula or a function, against each peer's way to do it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import threadpoolctl

import fibril as fb
from bench import peers
from bench.harness import threads
from bench.harness.check import Result
from bench.harness.job import Job, Setup
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.everyday import PEERS
from bench.suites.everyday.inputs import Inputs

# A function's parameters name the inputs that it takes. Text is a program, or numexpr's formula.
Way = str | Callable[..., object]


@dataclass(frozen=True)
class Operation:
    name: str
    ours: Way
    theirs: Mapping[str, Way]  # The first gives the expected result.


def exported(result: Any) -> Result:  # noqa: ANN401
    if isinstance(result, fb.Tensor):
        is_sparse = result.ndim == 2 and "s" in result.format
        return result.to_scipy().tocsr() if is_sparse else result.to_numpy()
    if hasattr(result, "gb_obj"):
        from graphblas.io import to_scipy_sparse

        return to_scipy_sparse(result) if result.ndim == 2 else result.to_dense(np.inf)
    if sp.issparse(result):
        return sp.csr_array(result).sorted_indices() if result.ndim == 2 else result.toarray()
    return np.asarray(result.detach() if hasattr(result, "detach") else result)


def bound(library: str, way: Way, inputs: Inputs) -> Callable[[], object]:
    """The call to time. Inputs are converted beforehand."""
    if library == "numexpr":
        import numexpr

        numexpr.set_num_threads(threads.count())
        names = numexpr.NumExpr(way).input_names
        return partial(numexpr.evaluate, way, {name: getattr(inputs, name) for name in names})
    if library == "torch":
        peers.load("torch").prepare()
    elif library == "graphblas":
        peers.load("graphblas").use_threads()
    elif library == "sklearn":
        threadpoolctl.threadpool_limits(threads.count())
    if isinstance(way, str):
        names = fb.compile(way).inputs
        return partial(fb.compute, way, **{name: inputs.converted(library, name) for name in names})
    return partial(way, *(inputs.converted(library, n) for n in inspect.signature(way).parameters))


def setups_of(operation: Operation, inputs: Inputs) -> dict[str, Setup]:
    def job(library: str, way: Way) -> Job:
        return Job(bound(library, way, inputs), exported)

    ways = {
        own: way for own, way in operation.theirs.items() if not isinstance(peers.load(own), str)
    }
    return {own: partial(job, own, way) for own, way in {**ways, "fibril": operation.ours}.items()}


def race_operations(run: Run, inputs: Inputs, target: Target) -> None:
    from bench.suites.everyday.operations import OPERATIONS

    title = f"Operations on about {inputs.entries:,} entries"
    race = Race(run, title, PEERS, [Comparison("fibril", target)], worst_first=True)
    for name in run.select(OPERATIONS):
        setups = setups_of(OPERATIONS[name], inputs)
        first: Any = next(iter(setups.values()))()
        race.case(name, first.export(first.call()), setups, floor=1e-2)
    race.finish()
