"""Copies that Fibril keeps of a reused matrix, and the calls that it remembers."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_equal, whole

import fibril as fb

SPMV = "y(i) = A(i,j) * x(j)"
SPMM = "Y(i,k) = A(i,j) * x(j,k)"
#: More than any matrix here waits before it is repacked.
CALLS = 120


def graph(rng, n=6000):
    return sp.random_array((n, n), density=6 / n, format="csr", rng=rng)


def mesh(rng, n=6000):
    return sp.diags_array([1.0] * 7, offsets=[-80, -2, -1, 0, 1, 2, 80], shape=(n, n)).tocsr()


def nodes_of_three(rng):
    return sp.kron(mesh(rng, 1000), np.ones((3, 3)), format="csr")


def hubs(rng):
    hub = sp.random_array((3, 6000), density=0.5, rng=rng)
    return sp.vstack([graph(rng), hub, sp.csr_array((5, 6000))], format="csr")


MATRICES = pytest.mark.parametrize("kind", [graph, mesh, nodes_of_three, hubs])


def problem(kind, *columns, dtype=np.float64):
    rng = np.random.default_rng(0)
    a = kind(rng).astype(dtype)
    a.data[:] = rng.standard_normal(a.nnz)
    return a, rng.standard_normal((a.shape[1], *columns)).astype(dtype)


def warmed(program, tensor, x):
    kernel = fb.compile(program, A=tensor, x=x)
    for _ in range(CALLS):
        kernel()
    return kernel


@MATRICES
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [(), (8,), (21,)])
def test_repacking_changes_no_bit(kind, dtype, columns, threads):
    a, x = problem(kind, *columns, dtype=dtype)
    x[[0, 17, 2500]] = np.reshape([np.inf, np.nan, -np.inf], (3, *[1] * len(columns)))
    program, tensor = SPMM if columns else SPMV, fb.tensor(a)
    first = fb.compute(program, A=tensor, x=x).to_numpy()
    np.testing.assert_allclose(first, a @ x, rtol=1e-4, atol=1e-3)
    assert_equal(warmed(program, tensor, x)(), first)


@pytest.mark.parametrize("unknowns", [2, 3, 6])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_blocks_change_no_bit(unknowns, dtype):
    def nodes(rng):
        return sp.kron(mesh(rng, 1500), np.ones((unknowns, unknowns)), format="csr")

    program = "y(i) = sin(sum(j, A(i,j) * log(2 + cos(x(j) * x(i))) * exp(x(j)))) + tanh(x(i))"
    a, x = problem(nodes, dtype=dtype)
    tensor = fb.tensor(a)
    first = fb.compute(program, A=tensor, x=x).to_numpy()
    assert np.array_equal(warmed(program, tensor, x)().to_numpy(), first)


def test_a_new_order_of_rows_changes_no_bit(threads):
    def scrambled(rng):
        order = rng.permutation(60_000)
        return mesh(rng, 60_000)[order][:, order]

    a, x = problem(scrambled, 40, dtype=np.float32)
    assert "neighbours together" in fb.compile(SPMM, A=a, x=x, constant=["A"]).explain()
    tensor = fb.tensor(a)
    first = (tensor @ x).to_numpy()
    np.testing.assert_allclose(first, a @ x, atol=1e-4)
    for _ in range(10):
        assert np.array_equal((tensor @ x).to_numpy(), first)


@MATRICES
def test_a_written_tensor_is_read_anew(kind):
    a, x = problem(kind)
    tensor = fb.tensor(a)
    kernel = warmed(SPMV, tensor, x)
    before = kernel().to_numpy()
    for _ in range(3):
        transposed = fb.compute("C(j,i) = A(i,j)", A=tensor, format="csr").to_scipy()
    fb.compute("A(i,j) = 2 * B(i,j)", B=tensor, out=tensor)
    assert_equal(kernel(), 2 * before)
    after = fb.compute("C(j,i) = A(i,j)", A=tensor, format="csr").to_scipy()
    assert (after != 2 * transposed).nnz == 0


@pytest.mark.parametrize("shared_first", [False, True])
def test_shared_values_are_always_read_where_they_lie(shared_first):
    a, x = problem(mesh)
    tensor = fb.tensor(a)
    values = tensor.to_scipy(copy=False).data if shared_first else None
    kernel = warmed(SPMV, tensor, x)
    values = values if shared_first else tensor.to_scipy(copy=False).data
    before = warmed(SPMV, tensor, x)().to_numpy()
    values *= 2
    assert_equal(kernel(), 2 * before)


def test_a_scipy_array_is_never_copied():
    a, x = problem(mesh)
    kernel = warmed(SPMV, a, x)
    before = kernel().to_numpy()
    a.data *= 2
    assert_equal(kernel(), 2 * before)


@MATRICES
def test_sums_and_products_of_nearly_equal_patterns(kind, threads):
    a, _ = problem(kind)
    a.data[:] = whole(a.nnz)
    b = a.copy()
    b.data[::97] = 0
    b.eliminate_zeros()
    for _ in range(3):
        assert ((fb.tensor(a) + fb.tensor(b)).to_scipy() != a + b).nnz == 0
        assert ((fb.tensor(a) * fb.tensor(b)).to_scipy() != a * b).nnz == 0
    product = (fb.tensor(a) @ fb.tensor(b).T).to_scipy()
    assert product.has_sorted_indices and (product != a @ b.T).nnz == 0
    low = sp.tril(a[: a.shape[1]], -1, "csr")
    triangles = fb.compute("t = L(i,j) * L(j,k) * L(i,k)", L=fb.tensor(low))
    assert triangles.item() == ((low @ low) * low).sum()


def test_a_row_that_is_found_through_one_table_and_spread_into_another():
    a, b, c = (whole(5, n, density=0.7, seed=n, dtype=np.int64) for n in (5, 4, 4))
    operands = {name: fb.tensor(x, "dcsr") for name, x in zip("ABC", (a, b, c), strict=True)}
    result = fb.compute("R(m,k) = A(m,m) + A(m,i) * B(m,k) * C(i,k)", **operands)
    assert_equal(result, np.diag(a)[:, None] + b * (a @ c))


@pytest.mark.parametrize("samples", [1, 4, 40])
@pytest.mark.parametrize("special", [1, np.inf, np.nan])
def test_the_zeros_of_a_pruned_weight_cancel_anything(samples, special):
    w, x = whole(256, 320, density=0.5, dtype=np.float32), whole(samples, 320, dtype=np.float32)
    x[0, 7] = special
    weight = sp.csr_array(w)
    kernel = fb.compile("y(n,k) = x(n,c) * w(k,c)", x=x, w=weight, constant=["w"])
    assert "copy w to format dd" in kernel.explain() or samples == 1
    assert_equal(kernel(), (weight @ x.T).T)
    np.testing.assert_array_equal(fb.nn.Linear(weight)(x), (weight @ x.T).T)


def test_one_line_with_changing_operands():
    """A call's remembered kernel must not outlive what it was made for."""
    a = whole(6, 6)
    variants = [a, a.T, a[::2, 1:], a.astype(np.int32), a.astype(np.float32), a[:1], a + 1j]
    for x in variants * 2:
        for operand in x, fb.tensor(x), fb.tensor(x, "csr"):
            assert_equal(fb.compute("y(i) = 2 * A(i,j)", A=operand), 2 * x.sum(1))
            assert_equal(fb.tensor(x) + operand, x + x)
            assert_equal(2.5 * fb.tensor(x) - operand, 1.5 * x)
            assert (fb.tensor(x) * 3).dtype == x.dtype


@pytest.mark.parametrize("size", [5, 70, 333])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int32])
def test_a_matrix_times_itself(size, dtype, threads):
    a = whole(size, 50, dtype=dtype)
    a = a + 1j * whole(size, 50, seed=1) if dtype is np.complex128 else a
    assert_equal(fb.compute("G(i,j) = 2 * A(i,k) * A(j,k)", A=a), 2 * a @ a.T)
    assert_equal(fb.compute("G(i,j) = A(k,i) * A(k,j)", A=a.T), a @ a.T)
    assert_equal(fb.compute("G(i,j) = sum(k, A(i,k) * A(j,k)) + A(i,0)", A=a), a @ a.T + a[:, :1])


def test_a_result_takes_its_operands_memory_order():
    a = whole(40, 30)
    columns = np.asfortranarray(a)
    for other, order in (columns, "F"), (a, "C"):
        result = fb.compute("C(i,j) = A(i,j) + B(i,j)", A=columns, B=other).to_numpy()
        assert result.flags[order]
        np.testing.assert_array_equal(result, 2 * a)
    assert fb.compute("C(i,j) = 2 * A(i,j)", A=columns, format="dense").to_numpy().flags["C"]
    x = whole(6, 7, 8)
    assert_equal(fb.einsum("abc,db->cda", x, a[:9, :7]), np.einsum("abc,db->cda", x, a[:9, :7]))


SCIPY_PROGRAMS = [SPMV, "y(j) = A(i,j) * x(i)", "y(i) = sum(j, A(i,j) ** 2) + x(i)", SPMM]


def long_rows(rng):
    return sp.random_array((700, 700), density=0.1, format="csr", rng=rng)


def steady_rows(rng):
    return sp.diags_array([1.0] * 3, offsets=[-80, 0, 1], shape=(6000, 6000)).tocsr()


@pytest.mark.parametrize("kind", [graph, long_rows, steady_rows])
@pytest.mark.parametrize("program", SCIPY_PROGRAMS)
@pytest.mark.parametrize("width", [np.int32, np.int64])
def test_a_kernel_checks_the_indices_of_a_scipy_array_as_it_reads_them(kind, program, width):
    a, x = problem(kind, *[5] * (program == SPMM))
    a.indices, a.indptr = a.indices.astype(width), a.indptr.astype(width)
    assert_equal(fb.compute(program, A=a, x=x), fb.compute(program, A=fb.tensor(a), x=x))
    rows = np.flatnonzero(np.diff(a.indptr) > 1)
    for row in rows[[0, len(rows) // 2, -1]]:
        for at in range(a.indptr[row], a.indptr[row + 1])[:9]:
            right = a.indices[at]
            for outside in -1, a.shape[1], np.iinfo(width).max, np.iinfo(width).min:
                a.indices[at] = outside
                with pytest.raises(fb.Error, match=r"operand A: .*outside"):
                    fb.compute(program, A=a, x=x)
            # A duplicate of a neighbour, and an entry out of order.
            for misplaced in a.indices[at + (1 if at == a.indptr[row] else -1)], 300:
                a.indices[at] = misplaced
                expected = fb.compute(program, A=fb.tensor(a), x=x)
                assert_equal(fb.compute(program, A=a, x=x), expected)
            a.indices[at] = right


def test_a_bad_index_leaves_out_as_it_was():
    a, x = problem(graph)
    out = np.zeros(len(x))
    fb.compute(SPMV, A=a, x=x)
    a.indices[-1] = len(x)
    with pytest.raises(fb.Error, match="outside"):
        fb.compute(SPMV, A=a, x=x, out=out)
    assert not out.any()
