"""Tensors to PyTorch's and back."""

import numpy as np
import pytest
from checks import assert_equal, entries, refused, sparse, whole
from torch_checks import torch

import fibril as fb
import fibril.dask as fd

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

A = whole(6, 8, density=0.4)
LAYOUTS = {
    "dense": "strided",
    "csr": "sparse_csr",
    "csc": "sparse_csc",
    "bsr(3,2)": "sparse_bsr",
    "bsr(4,3)": "sparse_coo",
    "coo": "sparse_coo",
    "dcsc": "sparse_coo",
}


@pytest.mark.parametrize(("format", "layout"), LAYOUTS.items())
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
def test_both_ways(format, layout, dtype):
    tensor = fb.tensor(A, format, dtype)
    theirs = tensor.to_torch()
    assert (theirs.layout, theirs.dtype) == (getattr(torch, layout), getattr(torch, dtype))
    np.testing.assert_array_equal(theirs.to_dense().double(), A)
    back = fb.tensor(theirs)
    assert back.dtype == tensor.dtype
    assert_equal(back.astype("float64"), A)
    if layout != "sparse_coo":
        assert back.format == tensor.format
        shared = tensor.to_torch(copy=False)
        view = fb.tensor(shared, copy=False)
        (shared if layout == "strided" else shared.values()).mul_(2)
        assert entries(view) == entries(tensor) == entries(fb.tensor(2 * A, format))


@pytest.mark.parametrize("format", LAYOUTS)
def test_sparse_values_are_copied_both_ways(format):
    tensor, copy = fb.tensor(A.copy(), format), True if format == "dense" else None
    theirs = tensor.to_torch(copy=copy)
    back = fb.tensor(theirs, copy=copy)
    kernel = fb.compile("B(i,j) = A(i,j)", A=theirs)
    (theirs if format == "dense" else theirs.values()).mul_(2)
    assert_equal(tensor, A)
    assert_equal(back, A)
    assert_equal(kernel(), 2 * A)


def test_uncoalesced_and_invalid_coordinates():
    def make(coords):
        return torch.sparse_coo_tensor([coords], [1.0, 2, 4], (3,), check_invariants=False)

    assert_equal(fb.tensor(make([2, 0, 2])), [2, 0, 5])
    with refused("outside"):
        fb.tensor(make([2, 0, 3]))


def test_what_pytorch_cannot_share_is_copied_or_refused():
    frozen = np.frombuffer(bytes(16))
    fb.tensor(frozen).to_torch().add_(1)
    assert not frozen.any()
    np.testing.assert_array_equal(fb.tensor(A)[::-1].to_torch(), A[::-1])
    for unshareable in (fb.tensor(frozen), fb.tensor(A)[::-1], sparse(A, "coo")):
        with refused("copy=False"):
            unshareable.to_torch(copy=False)
    with refused("fill"):
        sparse(A, fill=1).to_torch()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_dlpack(dtype):
    tensor = fb.tensor(A, dtype=dtype)
    theirs = torch.from_dlpack(tensor.T)
    theirs.mul_(2)
    assert theirs.dtype == getattr(torch, dtype)
    assert_equal(tensor.astype("float64"), 2 * A)
    assert_equal(fb.from_dlpack(theirs).astype("float64"), 2 * A.T)


def test_a_kernel_follows_a_parameter_to_new_memory():
    weight = torch.nn.Parameter(torch.ones(3))
    with torch.no_grad():
        kernel = fb.compile("t = w(i)", w=weight)
        weight.data = torch.full((4,), 2.0)
        assert kernel() == 8
    with refused("operand w.*requires gradients"):
        kernel()


def test_comparisons_with_pytorchs_tensors_are_element_wise():
    tensor, theirs = fb.tensor([1, 2, 3]), torch.tensor([1, 0, 3])
    assert_equal(tensor == theirs, [True, False, True])
    assert_equal(theirs != tensor, [False, True, False])


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")
@pytest.mark.parametrize("format", ["dense", "csr"])
@pytest.mark.parametrize("rows", [2, 40])
def test_a_mask_indexes_pytorchs_tensors(format, rows):
    array = whole(rows, 2, density=0.5)
    mask, theirs = fb.tensor(array, format) != 0, torch.tensor(array)
    np.testing.assert_array_equal(theirs[mask], array[array != 0])
    np.testing.assert_array_equal(theirs[None][:, mask], array[None, array != 0])
    theirs[mask] = -9
    np.testing.assert_array_equal(theirs, np.where(array != 0, -9, 0))


SQUARE = np.ones((2, 2), np.float32)
READERS = {
    "compute": lambda w: fb.compute("t = w(i,j)", w=w),
    "sparse": lambda w: fb.compute("t = w(i,j)", w=w.to_sparse_csr()),
    "compile": lambda w: fb.compile("t = w(i,j)", w=w),
    "kernel": lambda w: fb.compile("t = w(i,j)", w=SQUARE)(w=w),
    "interpret": lambda w: fb.interpret("t = w(i,j)", w=w),
    "einsum": lambda w: fb.einsum("ij->i", w),
    "operator": lambda w: fb.tensor(SQUARE) * w,
    "tensordot": lambda w: fb.tensordot(SQUARE, w),
    "matvec": lambda w: fb.tensor(SQUARE).matvec(w),
    "tensor": fb.tensor,
    "list": lambda w: fb.tensor([w[0], w[1]]),
    "fill": lambda w: fb.tensor(SQUARE, "csr", fill=w[0, 0]),
    "from_dlpack": fb.from_dlpack,
    "from_coo": lambda w: fb.from_coo([[0, 1]], w[0], (2,)),
    "scan": lambda w: fb.scan.cumsum(w, 0),
    "weight": fb.nn.Linear,
    "layer": lambda w: fb.nn.Linear(SQUARE)(w),
    "scale": lambda w: fb.nn.attention(SQUARE, SQUARE, SQUARE, scale=w[0, 0]),
    "brgemm": lambda w: fb.brgemm(w, SQUARE),
    "alpha": lambda w: fb.brgemm(SQUARE, SQUARE, alpha=w[0, 0]),
    "out": lambda w: fb.compute("B(i,j) = A(i,j)", A=SQUARE, out=w),
    "split": lambda w: fd.split(w, 1),
    "dask": lambda w: fd.compute("t = w(i,j)", w=w),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_no_call_drops_a_gradient(read):
    weight = torch.ones(2, 2, requires_grad=True)
    with refused(r"fibril.torch.compute.*\.detach\(\).*torch.no_grad\(\)"):
        read(weight)
    read(weight.detach())
    with torch.no_grad():
        read(weight)


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_no_call_drops_a_tangent():
    with torch.autograd.forward_ad.dual_level(), refused("tangent"):
        fb.scan.cumsum(torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2)))


COPY = "B(i,j) = A(i,j)"
WRITERS = {
    "compute": lambda out: fb.compute(COPY, A=SQUARE, out=out),
    "kernel": lambda out: fb.compile(COPY, A=SQUARE)(out=(out,)),
    "einsum": lambda out: fb.einsum("ij->ji", SQUARE, out=out),
    "cumsum": lambda out: fb.scan.cumsum(SQUARE, 0, out=out),
    "linear": lambda out: fb.scan.linear(SQUARE, SQUARE, 0, out=out),
    "matmul_scan": lambda out: fb.scan.matmul_scan(SQUARE[0], out=out[0]),
    "brgemm": lambda out: fb.brgemm(SQUARE, SQUARE, out),
    "Tensor": lambda out: fb.compute(COPY, A=SQUARE, out=fb.tensor(out)),
    "view": lambda out: fb.compute(COPY, A=SQUARE, out=fb.tensor(out).T[::-1]),
    "ufunc": lambda out: np.exp(SQUARE, out=fb.tensor(out)),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_autograd_notices_a_write(write):
    saved = torch.zeros(2, 2)
    loss = (torch.ones(2, 2, requires_grad=True) * saved).sum()
    write(saved)
    assert saved.any()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        write(unversioned := torch.zeros(2, 2))
    assert torch.equal(unversioned, saved)


def test_every_thread_flushes_subnormals_as_the_caller_does(threads):
    x = np.full(2_000_000, 1e-30, np.float32)
    kernel = fb.compile("y(i) = x(i) * s", x=x, s=np.float32(1e-10))
    try:
        for flushes in False, True, False:
            assert torch.set_flush_denormal(flushes)
            for _ in range(5):
                zeros = kernel().to_numpy().view(np.uint32) == 0
                assert zeros.all() if flushes else not zeros.any()
    finally:
        torch.set_flush_denormal(False)
