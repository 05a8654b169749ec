"""Worker processes, other libraries' LLVM, bounded caches, and a lack of memory."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

MANY_KERNELS = """
    import os
    import numpy as np
    import fibril as fb

    def run(numbers):
        for number in numbers:
            assert float(fb.compute(f"t = x * 2 + {number}", x=np.float64(1))) == 2 + number
"""


def disk_bytes(folder):
    return sum(-(-entry.stat().st_size // 4096) * 4096 for entry in folder.iterdir())


def test_multiprocessing_after_use(python, tmp_path):
    script = tmp_path / "pools.py"
    script.write_text("""
import multiprocessing
import numpy as np
import fibril as fb

def total(number):
    return float(fb.compute(f"t = sum(i, x(i) + {number})", x=np.ones(500_000))) / 500_000

if __name__ == "__main__":
    total(0)
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(*pool.map(total, range(3)), total(3))
""")
    assert python(script, FIBRIL_NUM_THREADS=3).splitlines() == ["1.0 2.0 3.0 4.0"] * 3


USES = {
    "fibril": "import fibril; print(float(fibril.compute('t = x(i) * {0}', x=np.ones(10**6))))",
    "numba": "import numba; print(numba.njit(lambda n: n * {0}.0)(10**6))",
    "torch": "import torch; print(float((torch.ones(10**6) * {0}).sum()))",
}


@pytest.mark.parametrize("other", ["numba", "torch"])
@pytest.mark.parametrize("fibril_first", [True, False])
def test_either_import_order(python, other, fibril_first):
    order = ["fibril", other] if fibril_first else [other, "fibril"]
    lines = [USES[name].format(number) for number, name in enumerate(order * 2)]
    printed = python("\n".join(["import numpy as np", *lines]), FIBRIL_CACHE_DIR="/dev/null")
    assert [float(word) for word in printed.split()] == [0, 1e6, 2e6, 3e6]


def test_processes_share_a_cache_that_stays_within_its_size(python, tmp_path):
    """Between them they write 1.6 times the limit, and each reads what others write and evict."""
    others = [tmp_path / name for name in ("notes.txt", "0123456789abcdef" * 2)]
    abandoned = tmp_path / "0.fibril-code.a1b2c3"
    for file in [*others, abandoned]:
        file.write_text("old")
        os.utime(file, (0, 0))

    def work(first):
        script = f"{MANY_KERNELS}\n    run(range({first}, {first} + 200))"
        python(script, FIBRIL_CACHE_DIR=tmp_path, FIBRIL_CACHE_MIB=1)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, (0, 100, 200)))
    assert 2**19 < disk_bytes(tmp_path) <= 2**20
    assert all(file.exists() for file in others)
    assert not abandoned.exists()


def test_eviction_spares_what_was_used_last(python, tmp_path):
    python(MANY_KERNELS + "\n    run([7])", FIBRIL_CACHE_DIR=tmp_path)
    (used,) = tmp_path.iterdir()
    os.utime(used, (0, 0))
    for number in range(300):
        (tmp_path / f"{number}.fibril-code").write_text("unused")
        os.utime(tmp_path / f"{number}.fibril-code", (time.time() - 99,) * 2)
    python(MANY_KERNELS + "\n    run(range(7, 87))", FIBRIL_CACHE_DIR=tmp_path, FIBRIL_CACHE_MIB=1)
    assert used.exists()
    assert disk_bytes(tmp_path) <= 2**20


def test_a_cache_of_size_zero_is_not_written(python, tmp_path):
    python(MANY_KERNELS + "\n    run([1])", FIBRIL_CACHE_DIR=tmp_path, FIBRIL_CACHE_MIB=0)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("count", [1200, pytest.param(10_000, marks=pytest.mark.full)])
def test_memory_stays_flat_over_many_kernels(python, tmp_path, count):
    """The first 700 fill the caches. Code that stayed would take a page or more for each."""
    script = f"""{MANY_KERNELS}
    def sizes():
        return open("/proc/self/statm").read().split()[:2]

    run(range(700))
    before = sizes()
    run(range(700, {count}))
    print(*(int(late) - int(early) for early, late in zip(before, sizes())))
    """
    pages = python(script, FIBRIL_CACHE_DIR=tmp_path, FIBRIL_CACHE_MIB=2).split()
    assert max(map(int, pages)) < 256
    assert disk_bytes(tmp_path) <= 2 * 2**20


def test_a_full_address_space_gives_errors_and_no_crash(python):
    """With ever more room, each call fails somewhere else: in LLVM's turn, a buffer or a thread."""
    script = """
        import resource
        import numpy as np
        import fibril as fb

        def mapped():
            return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()

        x, outcomes = np.ones(2_500_000), ""
        fb.compute("t = x(i)", x=[1.0])
        _, most = resource.getrlimit(resource.RLIMIT_AS)
        for room in range(0, 120, 8):
            before = mapped()
            resource.setrlimit(resource.RLIMIT_AS, (before + (room << 20), most))
            try:
                result = fb.compute(f"y(i) = x(i) + {room}", x=x[: 200_000 + 20_000 * room])
            except MemoryError:
                result = None
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            assert result is None or (np.asarray(result) == 1 + room).all()
            outcomes += "-" if result is None else "+"
        print(outcomes)
    """
    outcomes = python(script, FIBRIL_CACHE_DIR="/dev/null", FIBRIL_NUM_THREADS=3)
    assert outcomes.startswith("---")
    assert outcomes.endswith("+++")
