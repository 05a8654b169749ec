"""`fibril run` and `fibril explain`."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

SPMV = "y(i) = A(i,j) * x(j)"
OPERANDS = ["A=a.mtx", "x=x.npy"]
A = scipy.sparse.random_array((30, 20), density=0.2, rng=0)
X = np.linspace(-1, 2, 20)


@pytest.fixture(autouse=True)
def operand_files(cli):
    scipy.io.mmwrite("a.mtx", A)
    np.save("x.npy", X)


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-f", "A=csc"],
        ["-f", "A=coo", "--threads", "3"],
        ["--constant", "A"],
        ["--order", "ij", "--fuse"],
        ["--order", "j,i", "--no-fuse", "--target", "cpu"],
    ],
    ids=" ".join,
)
def test_spmv(cli, flags):
    described, timed = cli("run", SPMV, *flags, *OPERANDS, "-o", "y.npy").splitlines()
    assert described == "y: 30, float64, format d, 30 entries -> y.npy"
    assert re.fullmatch(r"read .+s, compile .+s, run [\d.]+ m?s, write .+ threads?\)", timed)
    assert_allclose(np.load("y.npy"), A @ X)


def test_json(cli):
    report = cli.json("run", SPMV, *OPERANDS, "--threads", "2")
    assert report["results"] == [
        {"name": "y", "shape": [30], "dtype": "float64", "format": "d", "entries": 30, "fill": 0}
    ]
    assert report["threads"] == 2
    assert all(report["seconds"][step] > 0 for step in ["read", "compile", "run"])


def test_a_scalar_is_printed_and_numbers_are_weak(cli):
    words = ["run", "t = a * x(i)", "a=-2.5", "x=ones:4", "--dtype", "x=float32"]
    assert cli(*words).startswith("t = -10 (float32)\n")
    (result,) = cli.json(*words, "--dtype", "a=float64")["results"]
    assert (result["value"], result["dtype"]) == (-10, "float64")


def test_the_format_and_type_of_the_result(cli):
    program = "s = 2  # a scale; B = 1\nC(i,j) = (s *\n A(i,j))  # D(i) = 0"
    cli("run", program, "A=a.mtx", "-f", "C=csr", "-o", "C=c.mtx")
    assert_allclose(scipy.io.mmread("c.mtx").toarray(), 2 * A.toarray())
    report = cli.json("run", "C(i,j) = A(i,j)", "A=a.mtx", "-f", "dense", "--dtype", "float32")
    assert (report["results"][0]["format"], report["results"][0]["dtype"]) == ("dd", "float32")


def test_several_outputs(cli):
    words = ["run", SPMV + "; t = y(i) * y(i)", *OPERANDS, "--outputs", "y,t"]
    y, t = cli.json(*words, "-o", "y=y.npy")["results"]
    assert (y["file"], t["name"]) == ("y.npy", "t")
    assert_allclose(np.load("y.npy"), A @ X)
    assert_allclose(t["value"], (A @ X) @ (A @ X))
    assert "needs a name" in cli.error(*words, "-o", "y.npy", status=2)


def test_extents_and_shapes(cli):
    cli("run", "y(i) = 2 * index(i)", "--extents", "i=3", "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), [0, 2, 4])
    scipy.io.mmwrite("column.mtx", X[:, None])
    cli("run", SPMV, "A=a.mtx", "x=column.mtx", "--shape", "x=20", "-o", "y.npy")
    assert_allclose(np.load("y.npy"), A @ X)


def test_fill(cli):
    cli("run", "C(i,j) = A(i,j)", "A=a.mtx", "--fill", "A=7", "-o", "c.npy")
    assert_array_equal(np.load("c.npy"), np.where(A.toarray() == 0, 7, A.toarray()))


def test_generators_depend_on_the_seed_and_the_name(cli):
    def total(name, *flags):
        report = cli.json("run", f"t = {name}(i,j)", f"{name}=random:50x40:0.1", *flags)
        return report["results"][0]["value"]

    assert total("A") == total("A", "--seed", "0")
    assert len({total("A"), total("B"), total("A", "--seed", "1")}) == 3


def test_explain_shows_each_stage(cli):
    texts = {
        stage: cli("explain", SPMV, *OPERANDS, "--stage", stage)
        for stage in ["plan", "loops", "llvm", "asm"]
    }
    assert len(set(texts.values())) == 4
    assert "define" in texts["llvm"]
    assert cli("explain", SPMV, *OPERANDS) == texts["plan"]
    assert cli.json("explain", SPMV, *OPERANDS)["text"].strip() == texts["plan"].strip()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["y(i) = A(i,j) * * x(j)", *OPERANDS], "^"),
        ([SPMV, "A=a.mtx", "x=ones:100"], "index j has two sizes"),
        ([SPMV, "A=a.mtx"], "needs an operand x"),
        ([SPMV, *OPERANDS, "spare=1"], "spare"),
        ([SPMV, *OPERANDS, "-f", "B=csr"], "unknown name B"),
        ([SPMV, *OPERANDS, "-f", "A=crs"], "unknown format 'crs'"),
        ([SPMV, *OPERANDS, "--dtype", "A=real"], "unknown dtype 'real'"),
        ([SPMV, "A=absent.mtx", "x=x.npy"], "cannot read absent.mtx"),
        ([SPMV, "A=ones:9999999x9999999", "x=x.npy"], "cannot allocate"),
        ([SPMV, *OPERANDS, "--threads", "0"], "thread count"),
    ],
)
def test_a_refusal_keeps_the_old_output(cli, words, message):
    Path("y.npy").write_text("old")
    assert message in cli.error("run", *words, "-o", "y.npy")
    assert Path("y.npy").read_text() == "old"


def test_prune(cli):
    cli("run", "B(i,j) = A(i,j) * (A(i,j) > 0.5)", "A=a.mtx", "--prune", "-o", "b.mtx")
    assert scipy.io.mmread("b.mtx").nnz == (A.data > 0.5).sum()
