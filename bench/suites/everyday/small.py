"""Every operation, on inputs that fit the cache."""

from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.everyday.contest import race_operations
from bench.suites.everyday.inputs import Inputs


def measure(run: Run) -> None:
    race_operations(run, Inputs(10_000), Target(1.0, 0.5))
