""".npy and .npz, against NumPy, SciPy and the `sparse` package."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_equal, entries, refused, sparse, whole

import fibril as fb

HERE = Path(__file__).parent
MATRIX = np.vstack([whole(5, 8, density=0.4), np.zeros((1, 8))])
NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.npz"


def header(path):
    return json.loads(np.load(path)["fibril_descriptor"].item())


def change(path, **arrays):
    kept = dict(np.load(path)) | arrays
    np.savez(path, **{name: array for name, array in kept.items() if array is not None})


@pytest.mark.parametrize("code", NUMPY_TYPES)
def test_npy_in_any_order_and_byte_order(tmp_path, code):
    array = np.arange(24).reshape(2, 3, 4) * (1 + 2j if code[0] == "c" else 1)
    for byte_order, order, version in zip("<>><", "CCFF", (1, 2, 3, 1), strict=True):
        stored = array.astype(byte_order + code, order=order)
        with open(tmp_path / "a.npy", "wb") as file:
            np.lib.format.write_array(file, stored, (version, 0))
        tensor = fb.read(tmp_path / "a.npy")
        assert tensor.dtype == np.dtype(code)
        assert_equal(tensor, stored)
        fb.write(tmp_path / "b.npy", tensor)
        np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), stored)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpy_arrays_by_name(path, save):
    arrays = {"x": MATRIX, "größe": MATRIX.T.astype(">f4"), "layer/0:w": np.float32(3)}
    save(path, **arrays, labels=np.array(["a"], object))
    for name, array in arrays.items():
        assert_equal(fb.read(f"{path}:{name}"), array)
    with refused("a.npz: choose one of its arrays .* größe, labels, layer/0:w, x"):
        fb.read(path)
    with refused("no array named 'y'; there are größe"):
        fb.read(f"{path}:y")
    save(path, MATRIX)
    assert_equal(fb.read(path), MATRIX)
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("notes.json", "{}")
    assert_equal(fb.read(f"{path}:arr_0"), MATRIX)
    save(path)
    with refused("holds no arrays"):
        fb.read(path)


def test_nothing_is_unpickled(tmp_path, path):
    class Trace:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.savez(path, x=np.array([Trace()]))
    np.save(tmp_path / "a.npy", np.array([Trace()]))
    for file in (path, tmp_path / "a.npy"):
        with refused("pickled, and are never loaded", TypeError):
            fb.read(file)
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as file:
        file.writestr("model/data.pkl", pickle.dumps(Trace()))
    with refused("model.pt: this is a pickle"):
        fb.read(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("kind", "levels"),
    [("csr", "ds"), ("csc", "ds:1,0"), ("coo", "coo"), ("bsr", "bsr(3,2)"), ("dia", "ds")],
)
def test_what_scipy_saves(path, kind, levels, compressed):
    for array in (MATRIX, MATRIX * 0, MATRIX * 1j, MATRIX != 0, MATRIX.astype(np.int16)):
        matrix = sp.csr_matrix(array)
        matrix = matrix.tobsr((3, 2)) if kind == "bsr" else matrix.asformat(kind)
        sp.save_npz(path, matrix, compressed)
        tensor = fb.read(path)
        assert (tensor.format, tensor.dtype) == (levels, array.dtype)
        assert_equal(tensor, array)


def test_unusual_scipy_arrays(path):
    for array in [
        sp.csr_array(([1.0, 2, 4], [2, 0, 2], [0, 3, 3]), (2, 3)),
        sp.coo_array(([1.0, 2, 4], ([1, 0, 1], [2, 0, 2])), (2, 3)),
        sp.dia_array((whole(3, 9), [-2, 0, 5]), (4, 7)),
        sp.dia_array((whole(2, 3), [-6, 1]), (8, 7)),
        sp.csr_array(MATRIX[0]),
        sp.coo_array(MATRIX[0]),
        sp.coo_array(whole(3, 4, 5, density=0.3)),
        sp.csc_array((0, 3)),
    ]:
        sp.save_npz(path, array)
        assert_equal(fb.read(path), array.toarray())
    sp.save_npz(path, sp.coo_array(([1.5], ([2**40], [3])), (2**41, 2**41)))
    assert entries(fb.read(path)) == {(2**40, 3): 1.5}


def test_what_the_sparse_package_saves(path):
    coords = np.array([[0, 1], [2, 0], [1, 1]], np.uint8)
    np.savez(path, data=[3.0, 4], shape=(2, 3, 2), fill_value=np.inf, coords=coords)
    tensor = fb.read(path)
    assert (entries(tensor), tensor.fill) == ({(0, 2, 1): 3, (1, 0, 1): 4}, np.inf)


@pytest.mark.parametrize(
    ("format", "kind"),
    [("csr", "csr"), ("csc", "csc"), ("bsr(3,2)", "bsr")]
    + [(name, "coo") for name in ("coo", "coo:1,0", "dcsr", "dcsc", "sd", "sd:1,0", "bsr(4,3)")],
)
def test_scipy_loads_our_matrices(path, format, kind):
    for array in (MATRIX, MATRIX * 0, MATRIX * 1j, MATRIX != 0, MATRIX.astype(np.uint8)):
        fb.write(path, sparse(array, format))
        matrix = sp.load_npz(path)
        assert (matrix.format, matrix.dtype) == (kind, array.dtype)
        np.testing.assert_array_equal(matrix.toarray(), array)


def test_scipy_refuses_a_fill_that_it_would_lose(path):
    fb.write(path, sparse(MATRIX, "csr", fill=1))
    with pytest.raises(ValueError, match="does not contain a sparse"):
        sp.load_npz(path)


def test_arrays_are_stored_once_and_views_are_made_whole(path):
    fb.write(path, sparse(MATRIX, "csr"))
    assert set(np.load(path)) == {
        *("fibril_descriptor", "format", "shape", "_is_array", "indptr", "indices", "data")
    }
    for view in (MATRIX, MATRIX[::-2, 1::3], np.broadcast_to(MATRIX[0], (3, 8))):
        fb.write(path, view)
        assert_equal(fb.read(path), view)
        np.testing.assert_array_equal(np.load(path)["values"], view)


def test_the_descriptor_and_the_arrays_of_the_levels(path):
    fb.write(path, fb.from_coo([[0, 1], [2, 0], [1, 3]], [5.0, 6], (2, 3, 4), "sds:2,0,1", 7))
    assert header(path) == {
        "version": 2,
        "shape": [2, 3, 4],
        "format": "sds:2,0,1",
        "dtype": "float64",
        "stored_values": 2,
        "has_fill": True,
        "arrays": {},
    }
    assert {
        name: a.tolist() for name, a in np.load(path).items() if name != "fibril_descriptor"
    } == {
        "indices_0": [1, 3],
        "pointers_to_2": [0, 1, 1, 1, 2],
        "indices_2": [2, 0],
        "values": [5, 6],
        "fill_value": [7],
    }


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("iso[int8]", np.int8([7]), [7, 7]),
        ("bint8", np.uint8([2, 0]), [True, False]),
        ("complex[float32]", np.float32([1, 2, 3, 4]), [1 + 2j, 3 + 4j]),
    ],
)
def test_layout_1_from_other_writers(path, name, values, expected):
    described = {"version": "0.1", "format": "DCSC", "shape": [3, 4]}
    described |= {"number_of_stored_values": 2, "data_types": {"values": name}}
    np.savez(
        path,
        binsparse=json.dumps({"binsparse": described, "author": "ü"}, ensure_ascii=False),
        indices_0=np.uint8([0, 1, 3]),
        pointers_to_1=np.uint64([0, 1, 1, 2]),
        indices_1=np.uint32([2, 0]),
        values=values,
    )
    tensor = fb.read(path)
    assert entries(tensor) == dict(zip([(2, 0), (0, 3)], expected, strict=True))
    fb.write(path, tensor)
    assert np.load(path)["indices_0"].tolist() == [0, 3]


def test_files_of_version_1():
    tensor = fb.read(HERE / "tensor_version_1.npz")
    assert (tensor.shape, tensor.format, tensor.fill) == ((2, 3, 4), "sds:2,0,1", -np.inf)
    assert tensor.dtype == ml_dtypes.bfloat16
    assert entries(tensor.astype("float32")) == {(0, 2, 1): 1.5, (1, 0, 3): -2}
    matrix = fb.read(HERE / "blocks_version_1.npz")
    assert (matrix.format, matrix.dtype) == ("bsr(1,2)", np.int16)
    assert_equal(matrix, [[0, 0, 1, 2], [3, 0, 0, 0], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"indptr": [0, 2, 1]}, "'indptr' should rise from 0 to 3 over 2 fibers"),
        ({"indptr": np.int32([])}, "'indptr' should rise"),
        ({"indptr": [0, 9, 3]}, "'indptr' should rise"),
        ({"indices": [0, 3, 1]}, "fiber 0 of 'indices' should be sorted, .* below 3"),
        ({"indices": [2, 2, 1]}, "fiber 0 of 'indices'"),
        ({"indices": np.uint64([0, 2, 2**63])}, "fiber 1 of 'indices'"),
        ({"indices": [0.0, 2, 1]}, "'indices' should hold integers"),
        ({"indices": None}, "the array 'indices' is missing"),
        ({"data": [1.0, 2]}, "promises 3 values of float64 in 'data', which holds 2"),
        ({"data": [1, 2, 3]}, "which holds 3 of int64"),
        ({"fibril_descriptor": "[" * 100_000}, "not a JSON object"),
        ({"fibril_descriptor": b" " * (2**20 + 1)}, "header is longer than 1 MiB"),
        ({"fibril_descriptor": [1, 2]}, "should be one string"),
    ],
)
def test_faulty_arrays(path, arrays, words):
    fb.write(path, sparse([[1.0, 0, 2], [0, 3, 0]], "csr"))
    change(path, **arrays)
    with refused(f"a.npz.*{words}"):
        fb.read(path)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"version": 3}, "version 3 of the file, and up to 2 is read"),
        ({"stored_values": 2**60}, f"promises {2**60} stored values"),
        ({"shape": [-1, 8]}, "'shape' is not a list"),
        ({"dtype": 8}, "'dtype' is not a string"),
        ({"arrays": []}, "'arrays' is not an object"),
    ],
)
def test_faulty_descriptors(path, fields, words):
    fb.write(path, sparse(MATRIX, "csr"))
    change(path, fibril_descriptor=json.dumps(header(path) | fields))
    with refused(f"a.npz: .*{words}"):
        fb.read(path)


@pytest.mark.parametrize(
    ("section", "fields", "words"),
    [
        ("fibril", {"format": "csc"}, "two sections disagree"),
        ("binsparse", {"version": "1.0"}, "the version '1.0'"),
        ("binsparse", {"number_of_stored_values": 2**60}, f"promises {2**60} stored values"),
        ("binsparse", {"shape": [-1, 8]}, "'shape' is not a list"),
        ("binsparse", {"structure": "symmetric_lower"}, "store both triangles"),
        ("binsparse", {"format": "CVEC"}, "'CVEC' is not a format of rank 4"),
    ],
)
def test_faulty_descriptors_of_layout_1(path, section, fields, words):
    shutil.copy(HERE / "blocks_version_1.npz", path)
    described = json.loads(np.load(path)["binsparse"].item())
    described[section] |= fields
    change(path, binsparse=json.dumps(described))
    with refused(f"a.npz: .*{words}"):
        fb.read(path)


@pytest.mark.parametrize(
    ("kind", "arrays", "words"),
    [
        ("csr", {"shape": [2**60, 8]}, "needs one more row pointer"),
        ("csr", {"shape": [6, 2]}, "is outside"),
        ("csr", {"format": b"lil"}, "'lil' is none of"),
        ("bsr", {"data": [1.0]}, "has rank 3"),
        ("coo", {"row": [0]}, "1 coordinates for"),
        ("coo", {"shape": [6, 8, 2]}, "needs 3"),
        ("dia", {"offsets": [0]}, "1 offsets and"),
    ],
)
def test_faulty_scipy_files(path, kind, arrays, words):
    sp.save_npz(path, sp.csr_array(MATRIX).asformat(kind))
    change(path, **arrays)
    with refused(f"a.npz: .*{words}"):
        fb.read(path)


def test_public_files(data_folder):
    for name in ("csc_py2.npz", "csc_py3.npz"):
        file = data_folder / "data" / "formats" / "numpy" / name
        assert_equal(fb.read(file), sp.load_npz(file).toarray())


@pytest.mark.full
def test_an_array_of_over_4_gib(path):
    memory = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if min(shutil.disk_usage(path.parent).free, memory) < 6 * 2**30:
        pytest.skip("needs 6 GiB of memory and of disk")
    array = np.zeros(2**32 + 1000, np.uint8)
    array[-1] = 7
    try:
        fb.write(path, array)
        assert header(path)["shape"] == [array.size]
        back = fb.read(path).to_numpy()
    finally:
        path.unlink(missing_ok=True)
    assert (back.size, np.count_nonzero(back), back[-1]) == (array.size, 1, 7)
