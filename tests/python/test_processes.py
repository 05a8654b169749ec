"""Threads, forks, the disk cache, and the code that other processors get."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import workload
from checks import assert_equal, whole

import fibril as fb

WORKLOAD = Path(workload.__file__)
SMALL = """
    import fibril as fb
    print(float(fb.compute("t = x(i) * x(i)", x=[1.0, 2.0])), int(fb.compute("t = x(i)", x=[3, 4])))
"""


def test_same_bits_across_runs_and_processes(threads, python):
    first = workload.digest()
    assert workload.digest() == first
    assert python(WORKLOAD, FIBRIL_NUM_THREADS=threads) == first


def test_same_bits_at_any_alignment(threads):
    values, room = np.random.default_rng(0).random(200_001), np.empty(200_010)
    totals = set()
    for offset in range(9):
        shifted = room[offset : offset + len(values)]
        shifted[:] = values
        totals.add(float(fb.compute("t = x(i) * x(i)", x=shifted)))
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(values @ values)


def test_concurrent_callers(threads):
    A = sp.csr_array(whole(900, 900, density=0.2))
    kernel = fb.compile("Y(j,k) = A(i,j) * X(i,k)", A=A, X=whole(900, 1), constant=["A"])
    operands = [whole(900, 1 + seed % 5, seed=seed) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for X, result in zip(operands, pool.map(lambda X: kernel(X=X), operands), strict=True):
            assert_equal(result, A.T @ X)


def test_fork_while_other_threads_compile_and_run(python):
    script = """
        import itertools, os, signal, threading
        import numpy as np
        import fibril as fb

        x, stop = np.ones(500_000), threading.Event()

        def is_right(number):
            return float(fb.compute(f"t = sum(i, x(i) + {number})", x=x)) == (1 + number) * len(x)

        def keep_busy():
            for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(100)):
                is_right(number)

        is_right(0)
        busy = threading.Thread(target=keep_busy)
        busy.start()
        for number in range(8):
            if os.fork() == 0:
                signal.alarm(120)
                os._exit(0 if is_right(number) else 1)
            print(os.wait()[1], end="")
        stop.set()
        busy.join()
    """
    assert python(script, FIBRIL_NUM_THREADS=3) == "0" * 8


def test_thread_count_from_the_environment(python):
    assert python("import fibril; print(fibril.get_num_threads())", FIBRIL_NUM_THREADS=5) == "5"


@pytest.mark.parametrize(
    "name", ["FIBRIL_NUM_THREADS", "FIBRIL_VECTOR_UNIT", "FIBRIL_CPU", "FIBRIL_CACHE_MIB"]
)
def test_bad_environment_variable_is_refused_by_name(python, name):
    script = """
        import fibril as fb
        try:
            fb.compute("t = x(i)", x=[1.0] * 1_000_000)
        except fb.Error as error:
            print(error)
    """
    assert name in python(script, FIBRIL_CACHE_DIR="/dev/null", **{name: "many"})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
def test_a_processor_whose_code_cannot_run_here_is_refused(python):
    script = """
        import os
        import fibril as fb
        for name in ("i686", "pentium4", "bdver2"):
            os.environ["FIBRIL_CPU"] = name
            try:
                fb.compute("t = x(i)", x=[1.0] * 100)
                break
            except fb.Error as error:
                print(error)
    """
    refusals = python(script, FIBRIL_CACHE_DIR="/dev/null").splitlines()
    assert all("64-bit" in line for line in refusals[:2])
    if "xop" not in Path("/proc/cpuinfo").read_text().split():
        assert "xop" in refusals[2]


def test_cache_is_reused_even_when_read_only(python, tmp_path):
    def listing():
        return {entry: entry.stat().st_ino for entry in tmp_path.iterdir()}

    assert python(SMALL, FIBRIL_CACHE_DIR=tmp_path) == "5.0 7"
    before = listing()
    assert len(before) >= 2
    assert python(SMALL, FIBRIL_CACHE_DIR=tmp_path) == "5.0 7"
    assert listing() == before
    next(iter(before)).unlink()
    tmp_path.chmod(0o555)
    try:
        assert python(SMALL, FIBRIL_CACHE_DIR=tmp_path) == "5.0 7"
    finally:
        tmp_path.chmod(0o755)


def test_damaged_cache_entries_are_replaced(python, tmp_path):
    python(SMALL, FIBRIL_CACHE_DIR=tmp_path)
    good = {entry: entry.read_bytes() for entry in tmp_path.iterdir()}
    contents = list(good.values())
    for damaged in (
        [content[: len(content) // 2] for content in contents],
        [content[:100] + bytes(len(content) - 100) for content in contents],
        contents[1:] + contents[:1],
    ):
        for entry, content in zip(good, damaged, strict=True):
            entry.write_bytes(content)
        assert python(SMALL, FIBRIL_CACHE_DIR=tmp_path) == "5.0 7"
        assert {entry: entry.read_bytes() for entry in tmp_path.iterdir()} == good


def test_cache_folder_that_cannot_be_made(python, tmp_path):
    (tmp_path / "file").touch()
    assert python(SMALL, FIBRIL_CACHE_DIR=tmp_path / "file" / "cache") == "5.0 7"


def test_full_cache_leaves_no_partial_entry(python, tmp_path):
    limit = "\n    import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert python(limit + SMALL, FIBRIL_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1) == "5.0 7"
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("unit", ["baseline", "neon", "avx2", "avx512", "avx512-bf16"])
def test_each_vector_unit(python, unit):
    assert len(python(WORKLOAD, FIBRIL_VECTOR_UNIT=unit)) == 64


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
@pytest.mark.parametrize(("cpu", "unit"), [("x86-64", "baseline"), ("haswell", "avx2")])
def test_older_processors(python, cpu, unit):
    if unit == "avx2" and "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("needs AVX2")
    assert len(python(WORKLOAD, FIBRIL_CPU=cpu, FIBRIL_VECTOR_UNIT=unit)) == 64
