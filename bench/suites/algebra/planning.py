"""The time to plan a product of 20 sparse matrices. Code is generated later, at the first call."""

import statistics
import string
import time
from functools import partial
from typing import NamedTuple

import numpy as np

import fibril as fb
from bench.harness import child, generate
from bench.harness.check import check
from bench.harness.run import Run
from bench.harness.table import Table, as_time

OPERANDS = 20
EXTENT = 40
REPEATS = 5
CHILD_SECONDS = 30
TARGET_SECONDS = 0.1


class Network(NamedTuple):
    """Each operand joins two indices."""

    edges: list[tuple[int, int]]
    kept: list[int]


def ladder(rungs: int) -> list[tuple[int, int]]:
    across = [(2 * rung, 2 * rung + 1) for rung in range(rungs)]
    return across + [(index, index + 2) for index in range(2 * rungs - 2)]


NETWORKS = {
    "chain": Network([(n, n + 1) for n in range(OPERANDS)], [0, OPERANDS]),
    "ring": Network([(n, (n + 1) % OPERANDS) for n in range(OPERANDS)], []),
    "star": Network([(0, n + 1) for n in range(OPERANDS)], [0]),
    "tree": Network([(n // 2, n + 1) for n in range(OPERANDS)], [0]),
    "ladder": Network([*ladder(rungs=7), (13, 14)], []),
}


def access(name: str, indices: tuple[int, ...] | list[int]) -> str:
    letters = ",".join(string.ascii_lowercase[index] for index in indices)
    return f"{name}({letters})" if letters else name


def measure_in_child(network: Network) -> dict[str, float]:
    matrices = [generate.banded(EXTENT, 4, EXTENT // 2, seed) for seed in range(OPERANDS)]
    tensors = [fb.tensor(matrix) for matrix in matrices]
    seconds = []
    for repeat in range(REPEATS):
        # New names make each repeat a new program, which no cache can have planned.
        operands = {f"M{repeat}x{n}": tensor for n, tensor in enumerate(tensors)}
        product = " * ".join(map(access, operands, network.edges))
        program = f"{access('R', network.kept)} = {product}"
        start = time.perf_counter()
        kernel = fb.compile(program, **operands)
        seconds.append(time.perf_counter() - start)

    start = time.perf_counter()
    result = kernel()
    first_call = time.perf_counter() - start
    pairs = zip(matrices, network.edges, strict=True)
    arguments = [item for matrix, edge in pairs for item in (matrix.toarray(), edge)]
    check(result.to_numpy(), np.einsum(*arguments, network.kept, optimize=("greedy", EXTENT**4)))
    return {"plan": statistics.median(seconds), "first plan": seconds[0], "first call": first_call}


def measure(run: Run) -> None:
    columns = dict.fromkeys(("plan", "first plan", "first call"), as_time)
    table = Table(run, f"Planning a product of {OPERANDS} operands", columns)
    for name in run.select(NETWORKS):
        try:
            call = partial(measure_in_child, NETWORKS[name])
            table.add(name, child.in_fresh_process(call, CHILD_SECONDS))
        except (child.ChildError, TimeoutError) as error:
            run.fail(f"{name}: {error}")
    if table.rows:
        worst = max(row["plan"] for row in table.rows)
        met = worst < TARGET_SECONDS
        verdict = f"target {as_time(TARGET_SECONDS)}: {'met' if met else 'MISSED'}"
        table.conclude(f"slowest plan {as_time(worst)}; {verdict}", met=met)
    table.finish()
