"""Operands and options of `compute`, `compile` and a kernel's call."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_equal, refused, sparse, whole

import fibril as fb

SPMV = "y(i) = A(i,j) * x(j)"
A, B, x = whole(21, 21, density=0.3), whole(21, 21, density=0.3, seed=1), whole(21)
VIEWS = {
    "rows": lambda base: base[:21, :21],
    "columns": lambda base: base.T[:21, :21],
    "steps": lambda base: base[1::2, ::2],
    "reversed": lambda base: base[20::-1, 20::-1],
    "broadcast": lambda base: np.broadcast_to(base[0, :21], (21, 21)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_dense_operands_are_used_in_place_with_any_strides(view):
    base = whole(42, 42)
    X = VIEWS[view](base)
    kernel = fb.compile("C(i,k) = A(i,j) * X(j,k) + X(i,k)", A=sp.csr_array(A), X=X)
    assert_equal(kernel(), A @ X + X)
    base += 1
    assert_equal(kernel(), A @ X + X)


@pytest.mark.parametrize("width", [np.int32, np.int64])
@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array, sp.csr_matrix])
def test_scipy_operands_are_used_in_place(make, width):
    matrix = make(A)
    matrix.indices, matrix.indptr = matrix.indices.astype(width), matrix.indptr.astype(width)
    kernel = fb.compile(SPMV, A=matrix, x=x)
    assert_equal(kernel(), A @ x)
    matrix.data *= 2
    assert_equal(kernel(), 2 * A @ x)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("layout", ["csr", "csc", "bsr", "coo", "dia", "lil", "dok"])
def test_a_kernel_follows_every_scipy_format(layout):
    matrix = sp.csr_array(A).asformat(layout)
    kernel, operator = fb.compile(SPMV, A=matrix, x=x), fb.linear_operator(matrix)
    frozen = fb.compile(SPMV, A=matrix, x=x, constant=["A"])

    def change_one_value():
        if layout in ("lil", "dok"):
            matrix[0, 0] += 1
        else:
            matrix.data.flat[np.flatnonzero(matrix.data)[0]] += 10

    add_entries = change_one_value if layout == "bsr" else lambda: matrix.setdiag(9)
    for change in (change_one_value, add_entries, change_one_value):
        before = kernel().to_numpy()
        change()
        assert (matrix @ x != before).any()
        assert_equal(kernel(), matrix @ x)
        np.testing.assert_array_equal(operator @ x, matrix @ x)
    assert_equal(frozen(), A @ x)


@pytest.mark.parametrize("layout", ["coo", "gcxs", "csr", "dok"])
def test_a_kernel_follows_pydata_arrays_with_their_fill(layout):
    pydata = pytest.importorskip("sparse")
    arrays = (np.array([4.0]), np.array([1]), np.array([0, 1, 1]))
    array = pydata.GCXS(arrays, (2, 2), (0,)).asformat(layout)
    array.fill_value = np.float64(9)
    kernel = fb.compile("B(i,j) = A(i,j)", A=array)
    assert_equal(kernel(), [[9, 4], [9, 9]])
    array.data[(0, 1) if layout == "dok" else 0] = 5
    assert_equal(kernel(), [[9, 5], [9, 9]])


@pytest.mark.parametrize("make", [list, lambda own: own.astype(">f8")])
def test_a_kernel_follows_dense_operands_that_it_converts(make):
    vector = make(x)
    kernel = fb.compile(SPMV, A=A, x=vector)
    vector[0] = 100
    assert_equal(kernel(), A @ np.array(vector))


def test_an_unchanged_operand_is_not_converted_again(monkeypatch):
    matrix = sp.coo_array(A)
    kernel = fb.compile(SPMV, A=matrix, x=x)
    calls, convert = [], fb._core.as_operand
    monkeypatch.setattr(fb._core, "as_operand", lambda *own: calls.append(1) or convert(*own))
    kernel()
    assert not calls
    matrix.data *= 2
    kernel(), kernel()
    assert len(calls) == 1
    matrix.coords[0][0] = 99
    for _ in range(2):
        with refused("operand A.*outside"):
            kernel()


def test_transposed_copy_is_not_kept_between_calls():
    tensor = fb.tensor(matrix := sp.csr_array(A), copy=False)
    kernel = fb.compile("X(i,j) = A(i,j) + A(j,i)", A=tensor)
    assert_equal(kernel(), A + A.T)
    matrix.data *= 2
    assert_equal(kernel(), 2 * (A + A.T))


DAMAGE = {
    "index too large": lambda matrix: matrix.indices.put(5, 21),
    "negative index": lambda matrix: matrix.indices.put(5, -1),
    "first pointer": lambda matrix: matrix.indptr.put(0, 1),
    "falling pointer": lambda matrix: matrix.indptr.put(9, 0),
    "wild pointer": lambda matrix: matrix.indptr.put(9, 2**30),
    "last pointer": lambda matrix: matrix.indptr.put(-1, 2**30),
    "few pointers": lambda matrix: setattr(matrix, "indptr", matrix.indptr[:-1]),
    "few values": lambda matrix: setattr(matrix, "data", matrix.data[:-1]),
    "few indices": lambda matrix: setattr(matrix, "indices", matrix.indices[:-1]),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("dtype", ["f8", ">f8"], ids=["in place", "converted"])
@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array])
def test_corrupt_scipy_operand_is_refused_on_every_call(make, dtype, damage):
    matrix = make(A)
    matrix.data = matrix.data.astype(dtype)
    kernel = fb.compile(SPMV, A=matrix, x=x)
    assert_equal(kernel(), A @ x)
    DAMAGE[damage](matrix)
    with refused("operand A"):
        kernel()
    with refused():
        fb.tensor(matrix)


@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array])
def test_unsorted_and_duplicate_entries_are_put_right_in_a_copy(make):
    arrays = [1.0, 2, 3, 4, 5], [2, 0, 2, 1, 1], [0, 3, 3, 5]
    matrix = make(tuple(map(np.array, arrays)), shape=(3, 3))
    expected = matrix.toarray()
    assert_equal(fb.compute("X(i,j) = A(i,j) * A(i,j)", A=matrix), expected**2)
    assert fb.tensor(matrix).nnz == 3
    assert (matrix.data.tolist(), matrix.indices.tolist(), matrix.indptr.tolist()) == arrays


@pytest.mark.parametrize("make", [np.array, sp.csr_array])
def test_constant_operands_are_copied(make):
    matrix = make(A)
    kernel = fb.compile(SPMV, A=matrix, x=x, constant=["A"])
    matrix *= 2
    assert_equal(kernel(x=3 * x), 3 * A @ x)
    assert_equal(kernel(A=sp.csr_array(B)), B @ x)
    assert_equal(kernel(x=x.astype(np.complex64)), A @ x)


def test_other_sizes_types_and_formats_just_work():
    kernel = fb.compile(SPMV, A=sp.csr_array(A), x=x)
    assert (kernel.inputs, kernel.outputs) == (("A", "x"), ("y",))
    for size, dtype, format in [(1, "i8", "csr"), (90, "f4", "coo"), (7, "c16", "dense")]:
        matrix, vector = whole(5, size, density=0.5, dtype=dtype), whole(size, dtype=dtype)
        result = kernel(A=fb.tensor(matrix, format), x=vector)
        assert result.dtype == dtype
        assert_equal(result, matrix @ vector)
    with refused("two sizes"):
        kernel(x=np.ones(20))
    assert_equal(kernel(), A @ x)


def test_one_kernel_at_many_widths():
    kernel = fb.compile("C(i,k) = A(i,j) * X(j,k)", A=sp.csr_array(A), X=A)
    for width in range(70):
        assert_equal(kernel(X=whole(21, width)), A @ whole(21, width))


@pytest.mark.parametrize("view", ["rows", "columns", "steps", "reversed"])
@pytest.mark.parametrize("make", [np.array, sp.csr_array])
def test_out_with_any_strides(make, view):
    base, expected = np.full((2, 42, 42), np.nan)
    VIEWS[view](expected)[:] = A @ B
    fb.compute("C(i,k) = A(i,j) * B(j,k)", A=make(A), B=make(B), out=VIEWS[view](base))
    np.testing.assert_array_equal(base, expected)


@pytest.mark.parametrize(
    ("program", "function"),
    [
        ("y(i) = A(i,j) * x(j)", lambda v: A @ v),
        ("y(j) = A(i,j) * x(i) + x(j)", lambda v: v @ A + v),
        ("y(i) = A(i,i) + x(i) * x(0)", lambda v: A.diagonal() + v * v[0]),
        ("y(i) = A(i,i) + x(i)", lambda v: A.diagonal() + v),
    ],
)
@pytest.mark.parametrize("place", [slice(0, 21), slice(1, 22), slice(20, None, -1)])
def test_out_may_overlap_an_operand(program, function, place):
    base = whole(22)
    expected = function(base[:21])
    fb.compute(program, A=sp.csr_array(A), x=base[:21], out=base[place])
    np.testing.assert_array_equal(base[place], expected)


def test_outs_may_swap_operands():
    a, b = whole(40), whole(40, seed=1)
    fb.compute("p(i) = a(i); q(i) = b(i)", a=a, b=b, outputs=("p", "q"), out=(b, a))
    np.testing.assert_array_equal([a, b], [whole(40, seed=1), whole(40)])


def test_sparse_out_with_the_same_entries():
    tensor = sparse(A, "csr")
    fb.compute("X(i,j) = A(i,j) * x(j)", A=tensor, x=x, out=tensor)
    assert_equal(tensor, A * x)
    with refused("same stored entries"):
        fb.compute("X(i,j) = B(i,j)", B=sparse(B, "csr"), out=tensor)


def test_failed_call_leaves_out_as_it_was():
    out = np.full(40, 7)
    with refused("division by zero"):
        fb.compute("y(i) = 100 // p(i)", p=np.arange(40)[::-1].copy(), out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("fuse", [None, True, False])
def test_outputs(fuse):
    program = "q(i) = A(i,j) * x(j); r(i) = x(i) - q(i); n = r(i) * r(i)"
    n, q = fb.compute(program, A=sp.csr_array(A), x=x, outputs=("n", "q"), fuse=fuse)
    assert_equal(q, A @ x)
    assert float(n) == ((x - A @ x) ** 2).sum()


@pytest.mark.parametrize("fuse", [None, True, False])
@pytest.mark.parametrize("order", ["".join(order) for order in itertools.permutations("ijk")])
def test_order_and_fusion_do_not_change_the_result(order, fuse):
    operands = {"A": sp.csr_array(A), "B": sp.csc_array(B), "x": x}
    result = fb.compute("y(i) = A(i,j) * B(j,k) * x(k)", order=order, fuse=fuse, **operands)
    assert_equal(result, A @ B @ x)


def test_order_of_long_names_reaches_the_loops():
    program = "y(row) = A(row,col) * x(col)"
    by_rows = fb.compile(program, A=A, x=x, order=["row", "col"])
    by_columns = fb.compile(program, A=A, x=x, order="col, row")
    assert by_rows.explain("loops") != by_columns.explain("loops")
    assert_equal(by_columns(), A @ x)


@pytest.mark.parametrize("name", ["out", "format", "order", "dtype", "fuse", "program", "self"])
def test_keyword_that_names_an_input_is_that_operand(name):
    program = f"y(i) = 2 * {name}(i)"
    assert_equal(fb.compute(program, **{name: x}), 2 * x)
    assert_equal(fb.compile(program, **{name: x})(**{name: -x}), -2 * x)


@pytest.mark.parametrize(
    ("keywords", "match", "kind"),
    [
        ({"z": x}, "z is neither an option nor an input", ValueError),
        ({"x": "text"}, "operand x", TypeError),
        ({"format": "csr"}, "rank", ValueError),
        ({"order": "ik"}, "order names k", ValueError),
        ({"order": "ii"}, "twice", ValueError),
        ({"fuse": "yes"}, "fuse", TypeError),
        ({"outputs": ["A"]}, "outputs names A", ValueError),
        ({"constant": ["A"]}, "option of compile", ValueError),
        ({"extents": {"k": 1}}, "not an index", ValueError),
        ({"extents": 3}, "extents", TypeError),
        ({"out": np.empty(20)}, "out is 20", ValueError),
        ({"out": np.empty(21, int)}, "cannot hold", TypeError),
        ({"out": np.frombuffer(bytes(21 * 8))}, "read-only", ValueError),
        ({"out": [0.0] * 21}, "cannot write", TypeError),
        ({"out": (np.empty(21), np.empty(21))}, "out", ValueError),
    ],
)
def test_bad_keyword(keywords, match, kind):
    with refused(match, kind):
        fb.compute(SPMV, **{"A": A, "x": x} | keywords)


def test_constant_must_name_an_operand():
    with refused("Z"):
        fb.compile(SPMV, A=A, x=x, constant=["Z"])


def test_options_are_fixed_by_compile():
    with refused("give them to compile"):
        fb.compile(SPMV, A=A, x=x)(format="s")


def test_explain():
    kernel = fb.compile(SPMV, A=sp.csr_array(A), x=x)
    assert "float64" in kernel.explain()
    assert "complex128" in kernel.explain(x=x * 1j)
    assert "for " in kernel.explain("loops")
    assert "define " in kernel.explain("llvm")
    assert "ret" in kernel.explain("asm")
    with refused("plan"):
        kernel.explain("object")


@pytest.mark.parametrize("count", [0, -1, 10**6, 2**70, 1.5, "2"])
def test_bad_thread_count(count):
    with refused(kind=(ValueError, TypeError)):
        fb.set_num_threads(count)
