"""Fibril as its users get it: installed, and away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DOT_PRODUCT = ["run", "t = x(i) * x(i)", "x=ones:7"]


@pytest.fixture
def run(tmp_path):
    environment = {**os.environ, "FIBRIL_CACHE_DIR": str(tmp_path / "cache")}
    environment.pop("PYTHONPATH", None)

    def run(*command, **variables):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_cmake_finds_an_installation_that_has_moved(run, tmp_path):
    run("cmake", "--install", ROOT / "build" / "dev", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    run("cmake", "-G", "Ninja", "-S", HERE, "-B", "consumer", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "consumer")
    assert run(tmp_path / "consumer" / "consumer").splitlines() == [
        "330",
        "cannot read absent.mtx: No such file or directory",
    ]
    assert run(prefix / "bin" / "fibril", *DOT_PRODUCT).startswith("t = 7 ")


@pytest.mark.full
def test_pip_installs_the_last_commit(run, tmp_path):
    run(sys.executable, "-m", "venv", "venv")
    programs = tmp_path / "venv" / "bin"
    run(programs / "pip", "install", f"git+{ROOT.as_uri()}")
    script = "import fibril; print(fibril.__file__, float(fibril.compute('t = x(i)', x=[1, 2.5])))"
    # With nothing else on the path, no compiler can be found.
    location, total = run(programs / "python", "-c", script, PATH=str(programs)).rsplit(maxsplit=1)
    assert Path(location).is_relative_to(tmp_path)
    assert total == "3.5"
    assert run(programs / "fibril", *DOT_PRODUCT, PATH=str(programs)).startswith("t = 7 ")
