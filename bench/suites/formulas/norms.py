"""Norms and softmax beyond the cache, against one element-wise pass over the same input."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from bench.harness import ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

ROWS, COLUMNS = 32768, 1024
TARGET = Target(0.8, 0.8)

PROGRAMS = {
    "layer-norm": """
        m(i) = sum(j, X(i,j)) / size(X,1)
        v(i) = sum(j, (X(i,j) - m(i))**2) / size(X,1)
        Y(i,j) = (X(i,j) - m(i)) / sqrt(v(i) + 1e-5) * g(j)
    """,
    "rms-norm": """
        v(i) = sum(j, X(i,j)**2) / size(X,1)
        Y(i,j) = X(i,j) / sqrt(v(i) + 1e-5) * g(j)
    """,
    "softmax": """
        m(i) = max(j, X(i,j))
        E(i,j) = exp(X(i,j) - m(i))
        l(i) = sum(j, E(i,j))
        Y(i,j) = E(i,j) / l(i) * g(j)
    """,
}
REFERENCES = {
    "layer-norm": lambda x: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1) + 1e-5)[:, None],
    "rms-norm": lambda x: x / np.sqrt((x * x).mean(1) + 1e-5)[:, None],
    "softmax": lambda x: softmax(x, axis=1),
}


def one_pass(x: np.ndarray, g: np.ndarray, expected: np.ndarray) -> Job:
    """A yardstick, whose values are not compared."""
    job = ours.job("Y(i,j) = X(i,j) * g(j)", expected, X=x, g=g)
    return replace(job, export=lambda _: expected)


def measure(run: Run) -> None:
    title = f"Norms of {ROWS} rows of {COLUMNS}, float32"
    race = Race(run, title, (), [Comparison("formula", TARGET, against="one pass")])
    random = np.random.default_rng(2)
    x, g = random.standard_normal((ROWS, COLUMNS), np.float32), random.random(COLUMNS, np.float32)
    for name in run.select(PROGRAMS):
        expected = REFERENCES[name](x) * g
        setups = {
            "formula": partial(ours.job, PROGRAMS[name], expected, X=x, g=g),
            "one pass": partial(one_pass, x, g, expected),
        }
        race.case(name, expected, setups, floor=1e-2)
    race.finish()
