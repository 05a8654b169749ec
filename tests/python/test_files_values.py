"""Reading changes no value in silence: types, fills and entries that are listed twice."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_equal, entries, refused, sparse

import fibril as fb

LISTED = [4, 2, 9, 5]
RULES = {"sum": 20, "min": 2, "max": 9, "first": 4, "last": 5}


@pytest.mark.parametrize(
    "ending", ["mtx", "tns", "csv", "edges", "rb", "npy", "npz", "safetensors"]
)
@pytest.mark.parametrize(
    ("dtype", "fits", "misfits"),
    [
        ("uint8", [255, 255.0], [256, -1, 2.5, np.nan]),
        ("int16", [-32768, 32767], [-32769, 32768, np.inf]),
        ("int64", [2**63 - 1, -(2**63)], [2.0**63]),
        ("uint64", [2**63 - 1], [-1]),
        ("float16", [65504, np.inf, np.nan], [70_000, -1e5]),
        ("float32", [2.0**127], [1e39]),
        (ml_dtypes.bfloat16, [2.0**127], [1e39]),
        ("complex64", [2.0**127], [-1e39]),
    ],
)
def test_a_value_must_fit_the_dtype(tmp_path, ending, dtype, fits, misfits):
    path = tmp_path / f"a.{ending}"
    for value in fits:
        fb.write(path, sparse([[0, 1], [value, 0]]))
        assert_equal(fb.read(path, dtype=dtype).astype(type(value)), [[0, 1], [value, 0]])
    for value in misfits:
        fb.write(path, sparse([[0, 1], [value, 0]]))
        with refused(f"a.{ending}.*(does not fit in|is not a value of)"):
            fb.read(path, dtype=dtype)


def test_a_misfit_is_located(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray([[1, 2, 3], [4, 5e38j, 6]]))
    with refused(r"at \(1, 1\), counting from 0, .* does not fit in complex64"):
        fb.read(tmp_path / "a.npy", dtype="complex64")
    (tmp_path / "a.csv").write_text("x\n1\n300\n")
    with refused("line 3: '300' does not fit in uint8"):
        fb.read(tmp_path / "a.csv", dtype="uint8")
    assert_equal(fb.read(tmp_path / "a.csv", dtype=bool), [True, True])
    fb.write(tmp_path / "a.npz", sparse([[1, np.inf]], fill=np.inf))
    with refused("the fill inf does not fit in int32"):
        fb.read(tmp_path / "a.npz", dtype="int32")
    assert_equal(fb.read(tmp_path / "a.npz", dtype="int32", fill=-1), [[1, -1]])


@pytest.mark.parametrize("ending", ["csv", "tsv", "txt", "tns", "edges", "table", "csv.gz"])
@pytest.mark.parametrize("layout", [np.asarray, sparse])
def test_long_integers_come_back_exactly(tmp_path, ending, layout, recwarn):
    for array in (
        np.int64([[0, -3], [2**53 + 1, 5]]),
        np.int64([[0, -(2**63)], [2**63 - 1, 5]]),
        np.uint64([[0, 3], [2**64 - 1, 5]]),
        np.float64([[0, 2.0**53 + 2], [2.0**63, 1e22]]),
    ):
        fb.write(tmp_path / f"a.{ending}", layout(array))
        back = fb.read(tmp_path / f"a.{ending}").to_numpy()
        np.testing.assert_array_equal(back, array, strict=True)
    assert not recwarn


def test_long_integers_among_fractions_are_rounded_with_a_notice(tmp_path):
    (tmp_path / "a.csv").write_text(f"t,x\n5,0.5\n{2**60 + 1},2\n")
    with pytest.warns(fb.Notice, match="line 3: integers such as this were rounded"):
        assert_equal(fb.read(tmp_path / "a.csv"), [[5, 0.5], [2**60, 2]])


@pytest.mark.parametrize("format", MATRIX_FORMATS)
def test_a_shape_keeps_the_fill(tmp_path, format):
    fb.write(tmp_path / "a.npz", sparse([[1.0, 7], [7, 7]], format, fill=7))
    tensor = fb.read(tmp_path / "a.npz", shape=(2, 1, 2))
    assert tensor.fill == 7
    assert_equal(tensor, [[[1, 7]], [[7, 7]]])
    if format != "dense":
        tensor = fb.read(tmp_path / "a.npz", shape=(2, 4))
        assert tensor.format == fb.read(tmp_path / "a.npz").format
        assert_equal(tensor, [[1, 7, 7, 7], [7, 7, 7, 7]])


def files_with_duplicates(folder):
    """Each lists (1, 2) with the values of LISTED, and then (2, 0) with 3."""
    rows, columns, values = [1] * 4 + [2], [2] * 4 + [0], [*map(float, LISTED), 3.0]

    def lines(base, separator=" "):
        listed = zip(rows, columns, values, strict=True)
        return "".join(f"{r + base}{separator}{c + base}{separator}{v}\n" for r, c, v in listed)

    banner = "%%MatrixMarket matrix coordinate real general\n"
    boeing = "t\n3 1 1 1\nRUA 3 3 5 0\n(4I2) (5I2) (5F3.0)\n 1 2 2 6\n 3 2 2 2 2\n 3. 4. 2. 9. 5.\n"
    for name, text in {
        "a.csv": "from,to,weight\n" + lines(0, ","),
        "a.edges": lines(0),
        "a.tns": lines(1),
        "a.mtx": banner + "3 3 5\n" + lines(1),
        "wide.mtx": banner + f"{2**40} 3 5\n" + lines(1),
        "a.rb": boeing,
    }.items():
        (folder / name).write_text(text)
    sp.save_npz(folder / "coo.npz", sp.coo_array((values, (rows, columns))))
    sp.save_npz(folder / "csr.npz", sp.csr_array((values, columns, [0, 0, 4, 5])))
    return sorted(folder.iterdir())


@pytest.mark.filterwarnings("ignore::fibril.Notice")
def test_duplicates_in_every_kind_of_file(tmp_path):
    for path in files_with_duplicates(tmp_path):
        assert entries(fb.read(path)) == {(1, 2): 20, (2, 0): 3}, path
        for options in ({"fill": np.inf}, {"fill": np.nan}, {"duplicates": "refuse"}):
            with refused(rf"{path.name}: the entry at \(1, 2\).* 4 times; set the option duplic"):
                fb.read(path, **options)
        for (rule, value), fill in itertools.product(RULES.items(), [0, np.inf]):
            tensor = fb.read(path, fill=fill, duplicates=rule)
            assert (entries(tensor), tensor.fill) == ({(1, 2): value, (2, 0): 3}, fill), path


def test_roads_in_both_directions(tmp_path, recwarn):
    (tmp_path / "a.csv").write_text("from,to,km\n0,1,5\n1,0,3\n")
    with refused("listed 2 times"):
        fb.read(tmp_path / "a.csv", undirected=True, fill=np.inf)
    roads = fb.read(tmp_path / "a.csv", undirected=True, fill=np.inf, duplicates="min")
    assert_equal(roads, [[np.inf, 3], [3, np.inf]])
    assert not recwarn
    with refused("unknown rule for duplicates 'mean'; choose from: sum, min"):
        fb.read(tmp_path / "a.csv", duplicates="mean")


@pytest.mark.parametrize("format", MATRIX_FORMATS)
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float64"])
def test_duplicates_in_from_coo(format, dtype):
    listed = ([[1, 1, 0, 1, 1], [2, 2, 1, 2, 2]], np.array([4, 2, 3, 9, 5], dtype), (2, 3), format)
    assert_equal(fb.from_coo(*listed), [[0, 3, 0], [0, 0, 20]])
    with refused(r"the entry at \(1, 2\), counting from 0, is listed 4 times"):
        fb.from_coo(*listed, fill=1)
    for rule, value in RULES.items():
        assert_equal(fb.from_coo(*listed, fill=1, duplicates=rule), [[1, 3, 1], [1, 1, value]])


def test_extreme_duplicates():
    def combined(values, rule=None):
        return fb.from_coo([[0] * len(values)], values, 1, duplicates=rule).to_numpy()[0]

    assert combined(np.full(100_000, 0.1, "f4")) == pytest.approx(10_000, 1e-7)
    assert combined(np.int8([100, 100, -100])) == 100
    assert combined(np.uint64([2**63, 1]), "max") == 2**63
    assert combined(np.int64([2**62 + 1, 2**62]), "min") == 2**62
    assert combined(np.array([True, True]))
    assert np.isnan(combined(np.array([1, np.nan, 0]), "min"))
    for values in (np.uint8([200, 100]), np.int64([2**62, 2**62]), np.float16([6e4, 6e4])):
        with refused(f"the sum {sum(map(int, values))} does not fit"):
            combined(values)
    with refused("complex values have no order"):
        combined(np.array([1j, 2]), "max")


def test_a_wider_dtype_holds_the_sums_of_scipys_duplicates(tmp_path):
    sp.save_npz(tmp_path / "a.npz", sp.coo_array((np.uint8([200, 100]), ([0, 0], [0, 0]))))
    with refused("the sum 300 does not fit in uint8"):
        fb.read(tmp_path / "a.npz")
    assert_equal(fb.read(tmp_path / "a.npz", dtype="int16"), [[300]])
