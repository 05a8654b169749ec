"""What a read outside a tensor gives, and when it is a size error."""

import itertools

import numpy as np
import pytest
from checks import assert_close, assert_equal, refused, whole

import fibril as fb
import fibril.dask as fd

DIFFERENCES = "d(i) = (x(i+1) - x(i)) * w(i)"


def test_a_bare_subscript_does_not_leave_its_axis():
    x, w = np.arange(1.0, 5), np.ones(7)
    for run in fb.compute, fb.interpret:
        with refused(r"index i has two sizes: 4 in x \(mode 0\) and 7 in w \(mode 0\)"):
            run(DIFFERENCES, x=x, w=w)
        with refused("two sizes"):
            run(DIFFERENCES, x=x, w=w, extents={"i": 3})
        padded = [1, 1, 1, -4, 0, 0, 0]
        assert_equal(run(DIFFERENCES, x=x, w=w, extents={"i": 7}), padded)
        assert_equal(run(DIFFERENCES.replace("d(i)", "d(i:7)"), x=x, w=w), padded)
        assert_equal(run(DIFFERENCES, x=x, w=w[:3]), [1, 1, 1])


def on_dask(program, a, b, **others):
    lazy = fd.compute(program, a=fd.split(a, 2), b=fd.split(b, 2), **others)
    return lazy.compute(scheduler="synchronous")


@pytest.mark.parametrize("run", [fb.compute, fb.interpret, on_dask])
@pytest.mark.parametrize("fuse", [None, True, False])
@pytest.mark.parametrize(("fills", "padding"), [((0, 0), 0), ((2, 0), np.exp(2) + 3)])
def test_no_format_changes_the_padding(run, fuse, fills, padding):
    a, b = (
        np.where(own != 0, own, fill)
        for fill, own in zip(fills, whole(2, 6, 8, density=0.5), strict=True)
    )
    program = "p(i,j) = exp(a(i,j)) + b(i,j) + s; y(i:8, j:8) = p(i-1, j)"
    expected = np.pad(np.exp(a) + b + 3, [(1, 1), (0, 0)], constant_values=padding)
    for first, second in itertools.product(["dense", "csr", "coo"], repeat=2):
        operands = {
            "a": fb.tensor(a, first, fill=fills[0]),
            "b": fb.tensor(b, second, fill=fills[1]),
        }
        assert_close(run(program, **operands, s=3.0, fuse=fuse), expected, note=first + second)


def test_the_gradient_of_a_padded_read_of_a_sparse_statement():
    a = np.array([2.0, 0, 1, 0])
    program = "p(i) = exp(a(i)); y = sum(i:5, p(i-1) * p(i) * w(i))"
    w, p = np.arange(1.0, 6), np.pad(np.exp(a), 1)
    for operand in a, fb.tensor(a, "s"):
        slopes = fb.gradient(program, ["w"], a=operand, w=w)(a=operand, w=w)
        assert_close(slopes["w"], p[:-1] * p[1:])
