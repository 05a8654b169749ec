"""Compiles and loads the C and C++ files in bench/c."""

import ctypes
import functools
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.harness.job import DeclinedError

SOURCES = Path(__file__).resolve().parents[1] / "c"
X86_FEATURES = ("avx2", "fma", "bmi2", "avx512f", "avx512vl", "avx512dq", "avx512bw")


def cpu_field(name: str) -> str:
    path = Path("/proc/cpuinfo")
    for line in path.read_text().splitlines() if path.exists() else []:
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def feature_flags() -> list[str]:
    if platform.machine() != "x86_64":
        return []
    present = cpu_field("flags").split()
    return [f"-m{feature}" for feature in X86_FEATURES if feature in present]


def compile_shared(name: str, output: Path, *flags: str) -> None:
    source, compiler = SOURCES / f"{name}.c", shlex.split(os.environ.get("CC", "cc"))
    if not source.exists():
        source, compiler = source.with_suffix(".cpp"), shlex.split(os.environ.get("CXX", "c++"))
    command = [*compiler, "-O3", "-shared", "-fPIC", str(source), *flags, "-o", str(output)]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise DeclinedError(f"no compiler named {compiler[0]}") from None
    except subprocess.CalledProcessError as error:
        raise DeclinedError(f"{source.name} does not compile: {error.stderr.strip()}") from None


@functools.cache
def library(name: str, *flags: str) -> ctypes.CDLL:
    """Builds bench/c/NAME.c or NAME.cpp for this processor, with OpenMP."""
    with tempfile.TemporaryDirectory(prefix="fibril-bench-") as folder:
        output = Path(folder) / f"{name}.so"
        compile_shared(name, output, "-fopenmp", "-ffp-contract=fast", *feature_flags(), *flags)
        return ctypes.CDLL(str(output))


def address(array: np.ndarray) -> object:
    """For timed code: quicker than `pointer`, but only for writable C-contiguous arrays."""
    return ctypes.byref(ctypes.c_char.from_buffer(array))


def pointer(array: np.ndarray) -> ctypes.c_void_p:
    """The pointer keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)
