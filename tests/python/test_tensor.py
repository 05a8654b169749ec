"""Making tensors, and getting their entries back."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_equal, entries, refused, sparse, whole

import fibril as fb

A = whole(6, 8, density=0.4)
LEVELS = ["dd", "ds", "ds:1,0", "ss", "ss:1,0", "coo", "bsr(2,2)", "dia"]


@pytest.mark.parametrize(("format", "levels"), list(zip(MATRIX_FORMATS, LEVELS, strict=True)))
def test_round_trips(format, levels):
    tensor = fb.tensor(A, format)
    assert (tensor.format, tensor.shape, tensor.dtype, tensor.fill) == (levels, A.shape, A.dtype, 0)
    np.testing.assert_array_equal(tensor.to_scipy().toarray(), A)
    assert_equal(fb.from_coo(*tensor.to_coo(), A.shape), A)
    for other in [*MATRIX_FORMATS, "sd", "dd:1,0", "bsr(4,3)"]:
        assert_equal(tensor.asformat(other), A, other)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("family", [sp.csr_array, sp.csr_matrix])
def test_from_scipy(family, layout):
    assert_equal(fb.tensor(family(A).asformat(layout)), A)


@pytest.mark.parametrize("layout", ["csr", "coo", "dok"])
def test_from_scipy_vector(layout):
    assert_equal(fb.tensor(sp.coo_array(A[0]).asformat(layout)), A[0])


def test_from_pydata_keeps_the_fill():
    pydata = pytest.importorskip("sparse")
    array = pydata.COO(np.array([[1]]), np.array([4.0]), (3,), False, True, fill_value=9.0)
    tensor = fb.tensor(array)
    assert (tensor.nnz, tensor.fill) == (1, 9)
    assert_equal(tensor, [9, 4, 9])


def test_from_lists_and_unusual_arrays():
    assert_equal(fb.tensor([[1, 2], [3, 4]], dtype="int8"), [[1, 2], [3, 4]])
    assert_equal(fb.tensor(A.astype(">f8")), A)
    records = np.array([(1, 2.5), (3, 4.5)], [("tag", "u1"), ("value", "f8")])
    assert_equal(fb.tensor(records["value"]), [2.5, 4.5])


def test_from_coo_sums_duplicates_and_prune_drops_the_fill():
    tensor = fb.from_coo(
        [[2, 0, 2, 1], [1, 0, 1, 1]], [1.0, 5, 2, 7], (3, 2), "csr", fill=5, duplicates="sum"
    )
    assert entries(tensor) == {(0, 0): 5, (1, 1): 7, (2, 1): 3}
    assert entries(tensor.prune()) == {(1, 1): 7, (2, 1): 3}
    assert_equal(tensor, [[5, 5], [5, 7], [5, 3]])


def test_asarray_views_a_dense_tensor_and_refuses_a_sparse_one():
    result = fb.compute("X(i,j) = 2 * A(i,j)", A=A)
    view = np.asarray(result)
    assert np.shares_memory(view, np.asarray(result))
    assert not np.shares_memory(view, np.array(result))
    del result
    np.testing.assert_array_equal(view, 2 * A)
    with refused("to_numpy", TypeError):
        np.asarray(sparse(A))


def test_read_only_values_stay_read_only():
    assert not np.asarray(fb.tensor(np.frombuffer(bytes(16)))).flags.writeable


def test_scalars():
    total = fb.compute("t = x(i)", x=[1.5, 2])
    assert (float(total), int(total), bool(total), total.shape) == (3.5, 3, True, ())
    with refused(kind=(TypeError, ValueError)):
        float(fb.tensor(A))


@pytest.mark.parametrize("format", ["dense", "csc", "coo", "bsr(4,3)"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_pickle(clone, format):
    tensor = fb.tensor(A, format, "float32", fill=2)
    twin = clone(tensor)
    assert (twin.format, twin.dtype, twin.fill) == (tensor.format, np.float32, tensor.fill)
    assert twin.nnz == tensor.nnz
    assert_equal(twin, A)


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz", "a.tns", "a.npy"])
def test_files(tmp_path, name):
    fb.write(tmp_path / name, sp.csr_array(A))
    tensor = fb.read(tmp_path / name, format="csc", dtype="float32")
    assert (tensor.format, tensor.dtype) == ("ds:1,0", np.float32)
    assert_equal(tensor, A)


def test_nonzero_fill_is_refused_where_it_would_be_lost(tmp_path):
    with refused("fill"):
        sparse(A, fill=1).to_scipy()
    with refused("fill"):
        fb.write(tmp_path / "a.mtx", sparse(A, fill=1))


def test_missing_file(tmp_path):
    with refused("absent.mtx", OSError):
        fb.read(tmp_path / "absent.mtx")


@pytest.mark.parametrize(
    ("make", "match", "kind"),
    [
        (lambda: fb.tensor("text"), "cannot make a tensor", TypeError),
        (lambda: fb.tensor(None), "cannot make a tensor", TypeError),
        (lambda: fb.tensor([[1], [2, 3]]), "not a tensor", ValueError),
        (lambda: fb.tensor(np.ma.array([1])), "mask", TypeError),
        (lambda: fb.tensor(A, "crs"), "unknown format", ValueError),
        (lambda: fb.tensor(A, "sss"), "rank 3", ValueError),
        (lambda: fb.tensor(A, dtype="float8"), "float8", (TypeError, ValueError)),
        (lambda: fb.tensor([1], "s", fill=np.inf), "fill", ValueError),
        (lambda: fb.from_coo([[3]], [1], (3,)), "outside", ValueError),
        (lambda: fb.from_coo([[-1]], [1], (3,)), "outside", ValueError),
        (lambda: fb.from_coo([[0.5]], [1], (3,)), "integers", TypeError),
        (lambda: fb.from_coo([[0], [0, 1]], [1], (3, 3)), "coords", ValueError),
        (lambda: fb.from_coo([[0, [1]]], [1, 2], (3,)), "coordinates", ValueError),
        (lambda: fb.from_coo([[0]], [1], (3, 3)), "needs 2", ValueError),
        (lambda: fb.from_coo([[0]], [1], (-3,)), "-3", ValueError),
        (lambda: fb.from_coo([[0]], [1], (2**64,)), r"below 2\^63", (TypeError, ValueError)),
    ],
)
def test_refusal(make, match, kind):
    with refused(match, kind):
        make()
