"""What a conversion shares, copies, or refuses to lose."""

import copy
import ctypes

import dask.array as da
import dlpack_mock as mock
import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_equal, refused, sparse, whole

import fibril as fb
import fibril.dask as fd

A = whole(6, 8, density=0.4)
SHAREABLE = {"csr": "csr", "csc": "csc", "bsr": "bsr(2,2)"}


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr", "coo"])
def test_scipy_may_edit_its_matrix_after_a_conversion(layout):
    matrix = sp.csr_array(A).asformat(layout)
    matrix.data[matrix.data == 1] = 0
    expected = matrix.toarray()
    made = [fb.tensor(matrix), fb.transpose(matrix).T, fb.compute("B(i,j) = A(i,j)", A=matrix)]
    matrix.eliminate_zeros()
    matrix.data *= 2
    for tensor in made:
        assert_equal(tensor, expected)


@pytest.mark.parametrize("format", [*MATRIX_FORMATS, "sd", "bsr(4,3)"])
def test_an_export_has_its_own_values(format):
    tensor = fb.tensor(A.copy(), format)
    for theirs in (tensor.to_scipy(), tensor.to_pydata()):
        theirs.data[...] = 0
    assert_equal(tensor, A)


@pytest.mark.parametrize(("layout", "format"), SHAREABLE.items())
def test_copy_false_shares_the_values_but_not_the_indices(layout, format):
    tensor = fb.tensor(A, format)
    matrix = tensor.to_scipy(copy=False)
    back = fb.tensor(matrix, copy=False)
    assert (matrix.format, back.format) == (layout, tensor.format)
    matrix.data *= 2
    matrix.indices[:] = 999
    assert_equal(tensor, 2 * A)
    assert_equal(back, 2 * A)


def test_pydata_shares_only_when_asked():
    tensor = sparse(A, "csc")
    theirs = tensor.to_pydata(copy=False)
    view, own = fb.tensor(theirs, copy=False), fb.tensor(theirs)
    theirs.data *= 2
    assert_equal(tensor, 2 * A)
    assert_equal(view, 2 * A)
    assert_equal(own, A)


@pytest.mark.parametrize(
    "share",
    [
        lambda: fb.tensor(sp.coo_array(A), copy=False),
        lambda: fb.tensor(sp.csr_array(A), "csc", copy=False),
        lambda: fb.tensor(sp.csr_array(([1.0, 2], [1, 0], [0, 2])), copy=False),
        lambda: fb.tensor(A, dtype="float32", copy=False),
        lambda: fb.tensor(A.astype(">f8"), copy=False),
        lambda: fb.tensor([1, 2], copy=False),
        lambda: sparse(A, "coo").to_scipy(copy=False),
        lambda: sparse(A, "dcsr").to_pydata(copy=False),
    ],
)
def test_copy_false_never_copies(share):
    with refused("copy=False"):
        share()


@pytest.mark.parametrize("format", ["dense", "csr"])
def test_astype_and_copies_have_their_own_values(format):
    tensor = fb.tensor(A.copy(), format)
    copies = [tensor.astype("float64"), fb.tensor(tensor, copy=True), copy.copy(tensor)]
    views = [tensor.astype("float64", copy=False), fb.tensor(tensor)]
    fb.compute("B(i,j) = 2 * A(i,j)", A=tensor, out=tensor)
    for own in copies:
        assert_equal(own, A)
    for own in views:
        assert_equal(own, 2 * A)


def test_numbers_in_a_list_must_fit_the_dtype():
    assert_equal(fb.tensor([-128, 127.5], dtype="int8"), [-128, 127])
    for values in ([1, 300], -129, [[np.nan]]):
        with refused("is not a value of int8"):
            fb.tensor(values, dtype="int8")


R, Z = np.ones((2, 2)), np.full((2, 2), 1 + 2j)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fb.tensor(Z, dtype="float64"),
        lambda: fb.tensor(sp.csr_array(Z), dtype="int32"),
        lambda: fb.tensor(R, "csr", fill=1j),
        lambda: fb.from_coo([[0]], [1.0], (2,), fill=np.complex64(1j)),
        lambda: fb.tensor(Z).sum(dtype="float64"),
        lambda: np.sum(sparse(Z), dtype="float32"),
        lambda: fb.compute("B(i,j) = Z(i,j)", Z=Z, out=R.copy()),
        lambda: fb.scan.cumsum(Z, 0, out=R.copy()),
        lambda: fb.scan.linear(R, R, 0, initial=1j, out=R.copy()),
        lambda: fb.scan.linear_backward(R, R, R, 0, initial=Z[0]),
        lambda: fb.scan.matmul_scan(Z[0], out=R[0].copy()),
        lambda: fb.nn.Linear(Z, dtype="float32"),
        lambda: fb.nn.Linear(R)(Z),
        lambda: fb.nn.attention(R, R, R, scale=np.complex128(1j)),
        lambda: fb.brgemm(R, R, alpha=np.complex64(1j)),
        lambda: fb.gradient("y(i) = 2 * x(i)", x=R[0])(Z[0], x=R[0]),
        lambda: fd.from_blocks({}, 2, (2,), fill=1j),
    ],
)
def test_no_imaginary_part_is_dropped_unasked(call):
    with refused("real", (TypeError, ValueError)):
        call()


@pytest.mark.parametrize("format", ["dense", "csr"])
def test_real_and_imaginary_parts(format):
    values = (A + 1j * A[::-1]).astype(np.complex64)
    for array in (values, A):
        tensor = fb.tensor(array, format)
        for result, expected in [(tensor.real, array.real), (tensor.imag, array.imag)]:
            np.testing.assert_array_equal(result.to_numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda m: fb.tensor([m, m]),
        lambda m: fb.tensor(([[1.0, m[1]]],)),
        lambda m: fb.tensor(da.from_array(m, 1)),
        lambda m: fb.tensor([da.from_array(m, 1)]),
        lambda m: fb.tensor(R, "csr", fill=m[1]),
        lambda m: fb.from_dlpack(m),
        lambda m: fb.from_coo([m.astype(int)], [1, 2], (3,)),
        lambda m: fb.from_coo([[0, 1]], m, (3,)),
        lambda m: fb.tensor(R).matvec(m),
        lambda m: fb.tensor(R).rmatvec(m),
        lambda m: fb.linear_operator(R).matvec(m),
        lambda m: sparse(R) == m,
        lambda m: np.add(sparse(R[0]), 1, out=m),
        lambda m: fb.compute("t = x(i)", x=da.from_array(m, 1)),
        lambda m: fb.compute("y(i) = x(i)", x=R[0], out=m),
        lambda m: fb.scan.cumsum(R[0], out=m),
        lambda m: fb.brgemm(R, R, alpha=m[1]),
        lambda m: fd.split(da.from_array(m, 1), 1),
        lambda m: fd.compute("t = x(i)", x=da.ma.masked_equal(da.ones(2), 1)),
    ],
)
def test_no_mask_is_dropped(call):
    with refused("mask", TypeError):
        call(np.ma.array([1.0, 2.0], mask=[False, True]))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_capsule_says_whether_it_is_a_copy_or_read_only(dtype):
    array = fb.tensor(A, dtype=dtype).to_numpy()
    for is_writable, copies, flags in [
        (True, None, 0),
        (True, True, mock.COPIED),
        (False, False, mock.READ_ONLY),
        (False, True, mock.COPIED),
    ]:
        array.flags.writeable = is_writable
        capsule = fb.tensor(array).__dlpack__(max_version=(1, 0), copy=copies)
        held = mock.contents(capsule)
        assert (held.flags, held.tensor.data != array.ctypes.data) == (flags, bool(copies))
        assert (held.tensor.code, held.tensor.bits, held.tensor.lanes) == mock.TYPES[dtype]
    with refused("copy", BufferError):
        fb.tensor(array).__dlpack__()  # An unversioned capsule has no flags.


@pytest.mark.parametrize("make", [fb.from_dlpack, fb.tensor])
@pytest.mark.parametrize(
    ("kind", "flags", "is_writable"),
    [
        (mock.Producer, 0, True),
        (mock.Producer, mock.READ_ONLY, False),
        (mock.OldProducer, 0, False),
    ],
)
def test_bfloat16_from_any_producer(make, kind, flags, is_writable):
    array = fb.tensor(A, dtype="bfloat16").to_numpy()
    layout = {"strides": (1, 8), "data": array.ctypes.data, "offset": 2, "flags": flags}
    producer = kind(7, 6, dtype="bfloat16", device=(mock.CPU, 0), **layout)
    view = make(producer).to_numpy()
    np.testing.assert_array_equal(view, array.T[1:], strict=True)
    assert (np.shares_memory(view, array), view.flags.writeable) == (True, is_writable)
    del view  # while the producer, which holds the description, lives


def test_the_producers_deleter_runs_once_after_the_last_view():
    producer, calls = mock.Producer(6, 8, dtype="float64", device=(1, 0), data=A.ctypes.data), []
    deleter = mock.Deleter(calls.append)
    producer.managed.deleter = ctypes.cast(deleter, ctypes.c_void_p)
    row = fb.from_dlpack(producer)[2]
    assert "used_dltensor_versioned" in repr(producer.capsules[0])
    assert_equal(row, A[2])
    assert not calls
    del row
    assert calls == [ctypes.addressof(producer.managed)]


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({}, "not on the CPU"),
        ({"device": (1, 0), "dtype": "float32x4"}, "type"),
        ({"device": (1, 0), "major": 2}, "DLPack 2"),
        ({"device": (1, 0), "data": 0}, "no memory"),
    ],
)
def test_capsule_that_cannot_be_viewed(options, match):
    with refused(match, BufferError):
        fb.from_dlpack(mock.Producer(3, **options))


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("dtype", [np.float64, np.int8, np.complex128])
def test_slices_pruning_and_packing_of_a_large_matrix(format, dtype, threads):
    rng = np.random.default_rng(0)
    coords = rng.integers(0, [[9000], [700]], (2, 300_000)) // rng.integers(1, 4, 300_000)
    values = rng.integers(-2, 3, 300_000).astype(dtype)
    expected = np.zeros((9000, 700), dtype)
    np.add.at(expected, tuple(coords), values)
    matrix = fb.from_coo(coords, values, expected.shape, format)
    assert matrix.nnz == np.unique(coords, axis=1).shape[1]
    for tensor in (matrix.prune(), fb.tensor(expected, format)):
        assert tensor.nnz == np.count_nonzero(expected)
        np.testing.assert_array_equal(tensor.to_numpy(), expected)
    for part in np.s_[100:8000, ::-1, 5::3], np.s_[:, 50:600, ::-2]:
        for rows, columns in [(own, slice(None)) for own in part] + [
            (slice(7, None), p) for p in part
        ]:
            np.testing.assert_array_equal(matrix[rows, columns].to_numpy(), expected[rows, columns])
