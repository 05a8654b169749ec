"""`fibril.cuda` up to the launch. The kernels' own tests are in tests/cuda."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checks import refused
from dlpack_mock import COPIED, CPU, CUDA, MANAGED, READ_ONLY, OldProducer, Producer

import fibril as fb


def accepted():
    """A mock that passes every check of its description gets no further than this."""
    if not fb.cuda.is_built():
        return refused("no CUDA back end; build it again with a working nvcc", OSError)
    if fb.cuda.device_count() == 0:
        return refused("there is no GPU", OSError)
    return refused("is not in the memory of GPU 0|compute capability", fb.Error)


def half(*shape, **options):
    return Producer(*shape, dtype="float16", **options)


def test_import_needs_no_cuda_library():
    def libraries_sought(script):
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, env={"LD_DEBUG": "libs"}, capture_output=True, check=True)
        lines = done.stderr.decode().splitlines()
        return " ".join(line for line in lines if "find library=" in line)

    sought = libraries_sought("import fibril; fibril.cuda.is_built()")
    assert "libfibril" in sought
    assert "libcu" not in sought
    asked = libraries_sought("import fibril; fibril.cuda.device_count()")
    assert ("libcuda.so" in asked) == fb.cuda.is_built()


def test_the_library_exports_none_of_cudas_runtime():
    library = Path(fb._core.__file__).parents[2] / "lib" / "libfibril.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    assert " cuda" not in symbols
    assert " __cuda" not in symbols


@pytest.mark.parametrize(("stream", "passed"), [(None, 1), (0, 1), (1, 1), (2, 2)])
def test_every_producer_is_told_the_stream(stream, passed):
    new, old, result = half(2, 3, 4), OldProducer(2, 4, 5, dtype="float16"), Producer(3, 5)
    with accepted():
        fb.cuda.brgemm(new, old, result, stream=stream)
    request = {"stream": passed, "max_version": (1, 0), "copy": False}
    assert new.requests == result.requests == [request]
    assert old.requests == [{"stream": passed}]


def test_a_streams_handle_is_passed_on():
    x = Producer(4)
    with refused("x has 4 items but out has 5"):
        fb.cuda.cumsum(x, Producer(5), stream=2**47)
    assert x.requests[0]["stream"] == 2**47


def test_bad_streams_and_factors():
    for stream, kind in [
        (-1, ValueError),
        (2**64, ValueError),
        ("0", TypeError),
        (True, TypeError),
    ]:
        with refused("stream", kind):
            fb.cuda.cumsum(Producer(4), Producer(4), stream=stream)
    for alpha, kind in [(1j, TypeError), (None, TypeError), (10**400, ValueError)]:
        with refused("alpha", kind):
            fb.cuda.brgemm(half(2, 2), half(2, 2), Producer(2, 2), alpha)


def test_capsules_are_given_back_unused():
    x = Producer(4)
    with accepted():
        fb.cuda.cumsum(x, x)
    assert all('"dltensor_versioned"' in repr(capsule) for capsule in x.capsules)


@pytest.mark.parametrize(
    "x",
    [
        Producer(9, offset=4),
        Producer(9, strides=[1], flags=READ_ONLY),
        Producer(9, device=(MANAGED, 0)),
        OldProducer(9),
    ],
)
def test_vectors_that_are_accepted(x):
    with accepted():
        fb.cuda.cumsum(x, Producer(9))


@pytest.mark.parametrize(
    ("x", "out", "message", "kind"),
    [
        ([1.0], Producer(1), "x must be a CUDA array with DLPack, not list", TypeError),
        (Producer(1), None, "out must be a CUDA array with DLPack", TypeError),
        (np.ones(4, np.float32), Producer(4), "x is not on a CUDA device", ValueError),
        (Producer(4, device=(CUDA, 1)), Producer(4), "on GPU 1 but the result is on", ValueError),
        (Producer(4, dtype="float64"), Producer(4, dtype="float64"), "are float64", TypeError),
        (Producer(4, dtype="int32"), Producer(4), "are int32 and float32", TypeError),
        (Producer(4, dtype="float32x4"), Producer(4), "does not know", TypeError),
        (Producer(2, 2), Producer(4), r"must be a vector, but has shape \(2, 2\)", ValueError),
        (Producer(), Producer(1), "must be a vector", ValueError),
        (Producer(-4), Producer(-4), "negative size", ValueError),
        (Producer(2**62), Producer(2**62), "more than any memory", ValueError),
        (Producer(4, strides=[2]), Producer(4), "x has stride 2", ValueError),
        (Producer(4), Producer(4, strides=[-1]), "out has stride -1", ValueError),
        (Producer(4, offset=2), Producer(4), "not aligned", ValueError),
        (Producer(4, data=0), Producer(4), "is null", ValueError),
        (Producer(4, data=64), Producer(4, data=64, offset=12), "out overlaps x", ValueError),
        (Producer(4), Producer(4, flags=READ_ONLY), "out is read-only", ValueError),
        (Producer(4), Producer(4, flags=COPIED), "out gave a copy", ValueError),
        (Producer(4, major=2), Producer(4), "uses DLPack 2", TypeError),
    ],
)
def test_scans_that_are_refused(x, out, message, kind):
    with refused(message, kind):
        fb.cuda.cumsum(x, out)


def test_producers_that_misbehave():
    def decline(**request):
        raise BufferError("it requires a gradient")

    for export, message, kind in [
        (decline, "x cannot be shared through DLPack: it requires a gradient", ValueError),
        (lambda **request: 7, "unused DLPack capsule", TypeError),
        (lambda **request: None, "unused DLPack capsule", TypeError),
        (lambda **request: np.ones(4, np.float32).__dlpack__(), "not on a CUDA", ValueError),
    ]:
        x = Producer(4)
        x.__dlpack__ = export
        with refused(message, kind):
            fb.cuda.cumsum(x, Producer(4))


def test_a_producer_on_the_cpu_is_not_given_a_stream():
    x = Producer(4, device=(CPU, 0))
    with refused("not on a CUDA device"):
        fb.cuda.cumsum(x, Producer(4))
    assert x.requests == []


@pytest.mark.parametrize(
    ("a", "b", "c"),
    [
        (half(3, 4), half(4, 5), Producer(3, 5, strides=[1, 7])),
        (half(2, 3, 4, strides=[0, 1, 3]), half(2, 4, 5, strides=[-40, 9, 1]), Producer(3, 5)),
        (half(1, 4), half(4, 5), Producer(1, 5, strides=[0, 1])),
        (Producer(3, 4, dtype="bfloat16"), Producer(4, 5, dtype="bfloat16"), Producer(3, 5)),
    ],
)
def test_products_that_are_accepted(a, b, c):
    with accepted():
        fb.cuda.brgemm(a, b, c, np.float32(2), 1)


@pytest.mark.parametrize(
    ("a", "b", "c", "message", "kind"),
    [
        (Producer(2, 2), Producer(2, 2), Producer(2, 2), "both float16 or both", TypeError),
        (half(2, 2), Producer(2, 2, dtype="bfloat16"), Producer(2, 2), "and bfloat16", TypeError),
        (half(2, 2), half(2, 2), half(2, 2), "C must be float32", TypeError),
        (half(2), half(2, 2), Producer(2, 2), "As must be a matrix or a stack", ValueError),
        (half(2, 3), half(4, 2), Producer(2, 2), r"\(2, 3\), \(4, 2\) and \(2, 2\)", ValueError),
        (half(3, 2, 2), half(2, 2, 2), Producer(2, 2), "the shapes must be", ValueError),
        (half(2, 2), half(2, 2), Producer(1, 2, 2), "the shapes must be", ValueError),
        (half(2, 2), half(2, 2, device=(CUDA, 1)), Producer(2, 2), "Bs is on GPU 1", ValueError),
        (half(2, 2), half(2, 3), Producer(2, 3, strides=[2, 1]), "share memory", ValueError),
        (half(2, 2), half(2, 1), Producer(2, 1, strides=[0, 1]), "share memory", ValueError),
        (half(2, 2, data=64), half(2, 2), Producer(2, 2, data=68), "C overlaps", ValueError),
        (half(2, 2, strides=[-(2**63), 1]), half(2, 2), Producer(2, 2), "any memory", ValueError),
        (half(2, 2), half(2, 2), Producer(2, 2, flags=READ_ONLY), "C is read-only", ValueError),
    ],
)
def test_products_that_are_refused(a, b, c, message, kind):
    with refused(message, kind):
        fb.cuda.brgemm(a, b, c)
