"""The format `dia`."""

import pickle
import re

import numpy as np
import pytest
import scipy.sparse as sp

import fibril as fb

OFFSETS = [3, -40, 0, -1, 17]
SHAPES = [(50, 50), (131, 20), (20, 131), (1, 1), (64, 64)]


def banded(shape, offsets=OFFSETS, dtype=np.float64, width=None):
    """A SciPy matrix with garbage wherever its data lies outside it, and the same as an array."""
    rows, columns = shape
    width = columns + 3 if width is None else width
    data = np.random.default_rng(1).integers(1, 9, (len(offsets), width)).astype(dtype)
    dense = np.zeros(shape, dtype)
    for line, offset in zip(data, offsets, strict=True):
        column = np.arange(width)
        inside = (column < columns) & (column >= offset) & (column - offset < rows)
        dense[column[inside] - offset, column[inside]] = line[inside]
        line[~inside] = np.nan if line.dtype.kind in "fc" else 99
    return sp.dia_array((data, offsets), shape=shape), dense


@pytest.mark.parametrize("shape", SHAPES)
def test_scipy_comes_and_goes_without_its_padding(shape):
    matrix, dense = banded(shape)
    A = fb.tensor(matrix)
    assert (A.format, A.nnz) == ("dia", np.count_nonzero(dense))
    assert np.array_equal(A.to_numpy(), dense)
    for own, expected in (A, dense), (A.T, dense.T):
        back = own.to_scipy()
        assert back.format == "dia"
        assert np.array_equal(back.toarray(), expected)


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (3, 3)])
def test_no_diagonals(shape):
    A = fb.tensor(sp.dia_array((np.ones((1, 4)), [9]), shape=shape))
    assert (A.format, A.nnz, A.to_scipy().nnz) == ("dia", 0, 0)
    assert np.array_equal((A @ np.ones(shape[1])).to_numpy(), np.zeros(shape[0]))


def test_data_narrower_than_the_matrix_ends_in_zeros():
    matrix, dense = banded((30, 30), width=12)
    assert np.array_equal(fb.tensor(matrix).to_numpy(), dense)


def test_offsets_that_do_not_match_the_data_are_refused():
    matrix, _ = banded((30, 30))
    matrix.offsets = matrix.offsets[:2]
    with pytest.raises(ValueError, match="2 offsets"):
        fb.tensor(matrix)


def test_it_is_a_format_of_matrices():
    with pytest.raises(ValueError, match="rank 2"):
        fb.tensor(np.ones(3), "dia")
    with pytest.raises(ValueError, match="dia, or a letter"):
        fb.tensor(np.eye(3), "diag")


def test_a_diagonal_stores_its_zeros():
    A = fb.tensor(np.diag([1.0, 0, 3]), "dia")
    assert (A.nnz, A.asformat("csr").nnz, (A > 0).nnz) == (3, 2, 2)
    assert np.isnan((A @ np.array([0, np.inf, 0])).to_numpy()).tolist() == [False, True, False]


def test_scipy_zeros_are_no_entries_beside_another_fill():
    A = fb.tensor(sp.dia_array(np.diag([1.0, 0, 3])), fill=np.inf)
    assert A.to_numpy().diagonal().tolist() == [1, np.inf, 3]


def test_slices_and_entries():
    matrix, dense = banded((50, 60))
    A = fb.tensor(matrix)
    for key in np.s_[3:45:2, ::-1], np.s_[44], np.s_[:, 4]:
        assert np.array_equal(A[key].to_numpy(), dense[key])
    assert (A[44, 4], A[44, 5], A.T[4, 44]) == (dense[44, 4], 0, dense[44, 4])


@pytest.mark.parametrize("format", ["dia", "dia:1,0"])
@pytest.mark.parametrize("fill", [0, np.inf])
def test_it_is_saved_and_pickled(format, fill, tmp_path):
    A = fb.from_coo([[0, 2, 4], [1, 3, 0]], [1.0, 2, 3], (5, 7), format, fill)
    fb.write(tmp_path / "a.npz", A)
    for back in fb.read(tmp_path / "a.npz"), pickle.loads(pickle.dumps(A)):
        assert (back.format, back.nnz, back.fill) == (format, 6, fill)
        assert np.array_equal(back.to_numpy(), A.to_numpy())
    if fill == 0:
        assert np.array_equal(sp.load_npz(tmp_path / "a.npz").toarray(), A.to_numpy())


ROWS = {
    "y(i) = A(i,j) * x(j)": lambda a, x, b: a @ x,
    "y(i) = b(i) - sum(j, A(i,j) * (x(j) - b(i)))": lambda a, x, b: b - a @ x + a.sum(1) * b,
    "y(i) = A(i,j) * x(size(x,0) - 1 - j)": lambda a, x, b: a @ x[::-1],
    "y(i) = A(i,j) * x(j + 1)": lambda a, x, b: a @ np.append(x[1:], 0),
    "y(i) = A(i,j) * (index(j) - 2 * index(i))": lambda a, x, b: (
        a @ np.arange(len(x)) - 2 * a.sum(1) * np.arange(len(b))
    ),
}


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.complex128])
@pytest.mark.parametrize("program", ROWS)
def test_rows_run_in_lanes(program, dtype):
    for shape in SHAPES:
        matrix, dense = banded(shape, dtype=dtype)
        x, b = ((np.arange(size) % 7).astype(dtype) for size in shape[::-1])
        vectors = {
            name: own for name, own in (("x", x), ("b", b)) if name in re.findall(r"\w+", program)
        }
        kernel = fb.compile(program, A=matrix, **vectors)
        assert np.array_equal(kernel().to_numpy(), ROWS[program](dense, x, b))
        assert shape != (131, 20) or "one in each lane" in kernel.explain()


def test_a_large_band(threads):
    size, offsets = 70_001, [*range(-9, 10), -69_000, 5000]
    random = np.random.default_rng(2)
    matrix = sp.dia_array((random.integers(-9, 9, (21, size)) / 2, offsets), shape=(size, size))
    x = random.integers(-9, 9, size) / 2
    A = fb.tensor(matrix)
    assert np.array_equal((A @ x).to_numpy(), matrix @ x)
    assert np.array_equal((x @ A).to_numpy(), x @ matrix)


def test_results_that_keep_the_pattern_are_diagonals_too():
    matrix, dense = banded((50, 50))
    for program, format, expected in [
        ("B(i,j) = 2 * A(i,j)", "dia", 2 * dense),
        ("B(j,i) = 2 * A(i,j)", "dia:1,0", 2 * dense.T),
        ("B(i,j) = A(i,k) * A(k,j)", "ds", dense @ dense),
    ]:
        B = fb.compute(program, A=matrix)
        assert B.format == format
        assert np.array_equal(B.to_numpy(), expected)
    B = fb.compute("B(i,j) = A(i,k) * A(k,j)", A=matrix, format="dia")
    assert B.format == "dia"
    assert np.array_equal(B.to_numpy(), dense @ dense)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("C(i,j) = D(i,k) * B(k,j)", lambda d, b: d @ b),
        ("C(i,j) = B(i,k) * D(k,j)", lambda d, b: b @ d),
        ("C(i,j) = D(i,k) * B(k,l) * D(j,l)", lambda d, b: d @ b @ d.T),
        ("y(i) = D(i,k) * B(k,j) * index(k)", lambda d, b: d * np.arange(50) @ b.sum(1)),
        ("t = D(i,k) * B(k,i)", lambda d, b: np.trace(d @ b)),
    ],
)
def test_a_main_diagonal_scales_and_others_of_its_size_do_not(program, expected):
    b = sp.random_array((50, 50), density=0.2, format="csr", rng=0).astype(np.float32)
    for offsets in [0], [1, -49], [0]:
        matrix, dense = banded((50, 50), offsets)
        result = fb.compute(program, D=fb.tensor(matrix), B=b)
        np.testing.assert_allclose(result.to_numpy(), expected(dense, b.toarray().astype(float)))


def test_a_scaled_matrix_keeps_its_pattern():
    b = fb.tensor(sp.random_array((5000, 5000), density=0.002, format="csr", rng=0))
    d = fb.tensor(sp.diags_array(np.arange(5000.0)))
    for program in "C(i,j) = D(i,k) * B(k,j)", "C(i,j) = B(i,k) * D(k,j)":
        assert "workspace" not in fb.compile(program, D=d, B=b).explain()
