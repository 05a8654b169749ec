"""Reading Matrix Market files. SciPy is not charged for turning its coordinates into CSR."""

from functools import partial
from pathlib import Path

import scipy.io

import fibril as fb
from bench import peers
from bench.harness import data, generate, ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target


def fibril_job(path: Path) -> Job:
    return Job(partial(fb.read, str(path)), ours.as_matrix)


def measure_files(run: Run, title: str, paths: dict[str, Path]) -> None:
    race = Race(run, title, ["scipy"], [Comparison("fibril", Target(1.0))])
    for name, path in paths.items():
        expected = generate.sorted_csr(scipy.io.mmread(path, spmatrix=False))
        setups = {"fibril": partial(fibril_job, path), **peers.setups(["scipy"], "read", path)}
        race.case(name, expected, setups)
    race.finish()


def measure(run: Run) -> None:
    compressed = data.files(run, "matrices", "bench")
    plain = {name: data.decompressed(path) for name, path in compressed.items()}
    measure_files(run, "Reading .mtx, against scipy.io.mmread", plain)
    measure_files(run, "Reading .mtx.gz, against scipy.io.mmread", compressed)
