"""Matrix Market and Harwell-Boeing files, exchanged with SciPy."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import fibril as fb


def random_array(dtype, seed, shape=(23, 17)):
    """Values of all magnitudes, with the last rows and columns empty."""
    random = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        values = random.integers(np.iinfo(dtype).min // 4, np.iinfo(dtype).max // 4, shape, dtype)
    else:
        largest = np.finfo(dtype).maxexp - 8
        real, imaginary = np.ldexp(
            random.normal(size=(2, *shape)), random.integers(-largest, largest, (2, *shape))
        )
        values = real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real
    values[random.random(shape) < 0.7] = 0
    values[-2:] = values[:, -2:] = 0
    return values.astype(dtype)


def assert_same(actual, expected):
    actual = actual.toarray() if sp.issparse(actual) else actual
    np.testing.assert_array_equal(actual.astype(expected.dtype), expected, strict=True)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    "dtype", [np.int8, np.int64, np.uint64, np.float32, np.float64, np.complex64, np.complex128]
)
def test_scipy_reads_our_matrix_market(tmp_path, layout, dtype):
    for seed in range(5):
        array = random_array(dtype, seed)
        fb.write(tmp_path / "a.mtx", layout(array))
        assert_same(scipy.io.mmread(tmp_path / "a.mtx"), array)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_scipy_reads_our_square_rutherford_boeing(tmp_path, dtype):
    for seed in range(5):
        array = random_array(dtype, seed, (40, 40))
        fb.write(tmp_path / "a.rb", sp.csr_array(array))
        assert_same(scipy.io.hb_read(tmp_path / "a.rb"), array)


@pytest.mark.parametrize(("dtype", "letter"), [(np.int64, "I"), (np.float64, "R")])
def test_a_rectangular_matrix_has_its_own_type(tmp_path, dtype, letter):
    array = random_array(dtype, 0)
    path = tmp_path / "a.rb"
    fb.write(path, sp.csr_array(array))
    assert path.read_text().splitlines()[2].startswith(f"{letter}RA ")
    assert_same(fb.read(path).to_scipy(), array)
    # SciPy knows only the type U, and checks the rest.
    path.write_text(path.read_text().replace(f"{letter}RA ", f"{letter}UA "))
    assert_same(scipy.io.hb_read(path), array)


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_we_read_scipys_harwell_boeing(tmp_path, dtype):
    for seed in range(5):
        array = random_array(dtype, seed)
        scipy.io.hb_write(tmp_path / "a.hb", sp.csc_array(array))
        assert_same(fb.read(tmp_path / "a.hb").to_scipy(), array)


@pytest.mark.parametrize("layout", [np.asarray, sp.coo_array])
@pytest.mark.parametrize("dtype", [np.int64, np.float64, np.complex128])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_we_read_scipys_matrix_market(tmp_path, layout, dtype, symmetry):
    square = random_array(dtype, 0, (12, 12))
    lower = np.tril(square, -1)
    diagonal = np.diag(square.diagonal().real).astype(dtype)
    array = {
        "general": square,
        "symmetric": lower + diagonal + lower.T,
        "skew-symmetric": lower - lower.T,
        "hermitian": lower + diagonal + lower.T.conj(),
    }[symmetry]
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(array), symmetry=symmetry)
    tensor = fb.read(tmp_path / "a.mtx", format="dense")
    assert tensor.dtype == dtype
    assert_same(tensor.to_numpy(), array)
