import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import fibril as fb

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session", autouse=True)
def _empty_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIBRIL_CACHE_DIR", str(tmp_path_factory.mktemp("python-kernels")))
        yield


@pytest.fixture(autouse=True)
def _quiet_numpy():
    """Expected values overflow and divide by zero on purpose."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="session")
def data_folder():
    folder = ROOT / os.environ.get("FIBRIL_DATA", "../shared")
    if not folder.is_dir():
        pytest.skip(f"{folder} is missing; set FIBRIL_DATA to the folder of shared inputs")
    return folder


@pytest.fixture(params=[1, 3])
def threads(request):
    before = fb.get_num_threads()
    fb.set_num_threads(request.param)
    yield request.param
    fb.set_num_threads(before)


@pytest.fixture
def python():
    """Runs a script in a new process with more environment variables, and gives its output."""

    def run(script, **variables):
        words = [script] if isinstance(script, Path) else ["-c", textwrap.dedent(script)]
        done = subprocess.run(
            [sys.executable, *words],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"
        return done.stdout.strip()

    return run
