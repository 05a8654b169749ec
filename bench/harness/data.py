"""The real inputs under FIBRIL_DATA. Their patterns are kept and their values are redrawn."""

import csv
import gzip
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp
from numpy.typing import DTypeLike

from bench.harness import families, generate
from bench.harness.coo import Coo
from bench.harness.run import Run

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build" / "bench-cache"


class MissingDataError(Exception):
    pass


def root() -> Path:
    return Path(os.environ.get("FIBRIL_DATA", ROOT.parent / "shared"))


def files(run: Run, kind: str, subset: str | None = None) -> dict[str, Path]:
    """The selected files of a manifest by case name, those with the fewest entries first."""
    folder = root() / "data" / kind
    manifest = folder / "MANIFEST.tsv"
    if not manifest.is_file():
        raise MissingDataError(f"{manifest} is missing; set FIBRIL_DATA")
    with manifest.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    paths = {
        row["file"].partition(".")[0]: folder / row["file"]
        for row in sorted(rows, key=lambda row: int(row["nnz"]))
        if subset is None or row["set"] == subset
    }
    return {name: paths[name] for name in run.select(paths)}


def made_once(stem: str, suffix: str, write: Callable[[Path], object]) -> Path:
    path = CACHE / f"{stem}{suffix}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{os.getpid()}{suffix}")
        write(partial)
        partial.replace(path)
    return path


def cached(source: Path, suffix: str, write: Callable[[Path], object]) -> Path:
    """The file that `write` derives from `source`, made again only if the source has changed."""
    status = source.stat()
    name = source.name.partition(".")[0]
    return made_once(f"{name}-{status.st_size}-{int(status.st_mtime)}", suffix, write)


def decompressed(source: Path) -> Path:
    suffix = source.with_suffix("").suffix
    return cached(source, suffix, lambda to: to.write_bytes(gzip.decompress(source.read_bytes())))


def load_matrix(source: Path, dtype: DTypeLike = np.float64) -> sp.csr_array:
    def parse(to: Path) -> None:
        matrix = scipy.io.mmread(source, spmatrix=False)
        sp.save_npz(to, generate.with_pattern(*matrix.coords, matrix.shape), compressed=False)

    return sp.csr_array(sp.load_npz(cached(source, ".npz", parse))).astype(dtype)


def load_tensor(source: Path) -> Coo:
    def parse(to: Path) -> None:
        np.save(to, np.loadtxt(source, ndmin=2)[:, :-1].T.astype(np.int64) - 1)

    coords = np.load(cached(source, ".npy", parse))
    shape = [int(largest) + 1 for largest in coords.max(axis=1)]
    return Coo.from_unsorted(coords, generate.dense((coords.shape[1],)), shape)


def matrices(
    run: Run, subset: str = "bench", dtype: DTypeLike = np.float64
) -> Iterator[tuple[str, sp.csr_array]]:
    """`--cases generated` or `large` puts generated matrices in place of the real ones."""
    for case, names in ("generated", families.ALL), ("large", families.LARGE):
        if run.cases and run.select([case]):
            return ((name, families.make(name).astype(dtype)) for name in names)
    paths = files(run, "matrices", subset)
    return ((name, load_matrix(path, dtype)) for name, path in paths.items())


def tensors(run: Run) -> dict[str, Coo]:
    return {name: load_tensor(path) for name, path in files(run, "tensors").items()}
