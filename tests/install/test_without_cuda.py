"""The CUDA back end never stands in the way of a build."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("option", ["-DFIBRIL_CUDA=OFF", "-DFIBRIL_NVCC=/bin/false"])
def test_cmake_leaves_the_kernels_out(option, tmp_path):
    command = ["cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path, option]
    assert "CUDA back end: off" in subprocess.check_output(command, text=True)
    rules = (tmp_path / "build.ninja").read_text()
    assert "absent.cpp" in rules
    assert "kernels.cu" not in rules
    assert "libcudart" not in rules
