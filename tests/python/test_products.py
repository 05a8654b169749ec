"""Which formulas go to batch-reduce GEMM, at sizes where the real caches and threads matter."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_equal

import fibril as fb

SPMM = "C(i,k) = A(i,j) * B(j,k)"


def whole(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def block_sparse(count, side, dtype=np.float32):
    present = np.random.default_rng(1).random((count, count)) < 0.25
    values = np.abs(whole(count * side, count * side, dtype=dtype)) + 1
    return np.kron(present, np.ones((side, side), dtype)) * values


def run(program, words="BRGEMM", **operands):
    kernel = fb.compile(program, **operands)
    assert words in kernel.explain()
    return kernel()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(33, 35, 37), (1100, 1200, 1300), (5, 3000, 700), (3000, 5, 700), (9, 20, 70000)],
)
def test_matmul(m, n, k, threads):
    A, B = whole(m, k), whole(k, n, seed=1)
    before = fb.get_num_threads()
    fb.set_num_threads(threads)
    try:
        for left, right in ((A, B), (np.asfortranarray(A), np.asfortranarray(B))):
            np.testing.assert_array_equal(run(SPMM, A=left, B=right), A @ B)
    finally:
        fb.set_num_threads(before)


@pytest.mark.parametrize(
    "subscripts",
    [
        "bik,bkj->bij",
        "adb,cd->cba",
        "fbea,ecfd->dcba",
        "ikb,kjb->ijb",
        "ij,jk,kl->il",
        "ik,k,kj->ij",
    ],
)
def test_einsum(subscripts):
    sizes = dict(zip("abcdefijkl", (48, 5, 7, 19, 6, 9, 40, 50, 60, 30), strict=True))
    terms = subscripts.split("->")[0].split(",")
    operands = [whole(*(sizes[x] for x in term), seed=n) for n, term in enumerate(terms)]
    np.testing.assert_array_equal(
        fb.einsum(subscripts, *operands), np.einsum(subscripts, *operands)
    )


def test_the_work_around_a_product_is_its_epilogue():
    X, W, b, R = whole(70, 2100), whole(50, 2100, seed=1), whole(50, seed=2), whole(70, 50, seed=3)
    program = "H(i,j) = X(i,k) * W(j,k) + b(j); Y(i,j) = float16(relu(H(i,j)) * 0.25 + R(i,j))"
    kernel = fb.compile(program, X=X, W=W, b=b, R=R)
    assert "epilogue" in kernel.explain()
    assert "step 2" not in kernel.explain()
    np.testing.assert_array_equal(kernel(), (np.maximum(X @ W.T + b, 0) / 4 + R).astype(np.float16))


def test_a_third_factor_is_folded_into_an_operand():
    A, d, B = whole(90, 80), whole(80, seed=1), whole(80, 70, seed=2)
    result = run("C(i,j) = A(i,k) * d(k) * B(k,j)", A=A, d=d, B=B)
    np.testing.assert_array_equal(result, A * d @ B)


def test_bytes_are_exact():
    A, B = np.full((40, 301), 255, np.uint8), np.full((301, 40), 127, np.int8)
    np.testing.assert_array_equal(run(SPMM, A=A, B=B), np.full((40, 40), 255 * 127 * 301))


def test_a_forced_order_uses_loops():
    assert "BRGEMM" not in fb.compile(SPMM, A=whole(64, 64), B=whole(64, 64), order="ijk").explain()


@pytest.mark.parametrize("stage", ["loops", "llvm", "asm"])
def test_explain_shows_the_code_of_a_chain(stage):
    A = whole(64, 64)
    text = fb.compile("D(i,l) = A(i,j) * A(j,k) * A(k,l)", A=A).explain(stage)
    assert text.count("step ") == 2


def test_scipy_bsr_is_read_in_place():
    dense, B = block_sparse(12, 8), whole(96, 40)
    A = sp.bsr_array(dense, blocksize=(8, 8))
    kernel = fb.compile(SPMM, A=A, B=B)
    assert "each fiber of blocks of A is one batch" in kernel.explain()
    A.data *= 2
    np.testing.assert_array_equal(kernel(), 2 * dense @ B)
    np.testing.assert_array_equal(run("C(j,k) = A(i,j) * B(i,k)", A=A, B=B), 2 * dense.T @ B)
    A.indices[0] = 12
    with pytest.raises(fb.Error, match="block column 12 is outside"):
        kernel()


def test_unsorted_blocks_are_put_right():
    A = sp.bsr_array((whole(3, 2, 2), [1, 0, 1], [0, 3, 3]), shape=(4, 4))
    B = whole(4, 9)
    np.testing.assert_array_equal(fb.compute(SPMM, A=A, B=B), A.toarray() @ B)


def test_block_sddmm_keeps_the_blocks():
    dense, U, V = block_sparse(6, 16), whole(96, 33), whole(96, 33, seed=1)
    S = fb.tensor(dense, "bsr(16,16)")
    program = "X(i,j) = S(i,j) * U(i,k) * V(j,k)"
    X = run(program, "only for the blocks of S", S=S, U=U, V=V)
    assert (X.format, X.nnz) == ("bsr(16,16)", S.nnz)
    np.testing.assert_array_equal(X.to_numpy(), dense * (U @ V.T))
    assert fb.compute(program, S=S, U=U, V=V, format="csr").format == "ds"
    both = fb.compute(
        program + "; y(i) = sum(j, X(i,j)); Z(i,l) = X(i,j) * U(j,l) + y(i)", S=S, U=U, V=V
    )
    np.testing.assert_array_equal(both, X.to_numpy() @ U + X.to_numpy().sum(axis=1, keepdims=True))


def test_a_constant_is_repacked_in_blocks_and_its_padding_has_no_effect():
    dense, B = block_sparse(10, 16), whole(160, 64)
    dense[np.random.default_rng(2).random(dense.shape) < 0.05] = 0
    A = sp.csr_array(dense)
    kernel = fb.compile(SPMM, A=A, B=B, constant=["A"])
    assert "repacked once as bsr(16,16)" in kernel.explain()
    np.testing.assert_array_equal(kernel(), dense @ B)
    B[::7, 3] = np.inf
    np.testing.assert_array_equal(kernel(B=B), A @ B)


def test_a_constant_without_blocks_stays_as_it_is():
    A = sp.random_array((300, 300), density=0.2, format="csr", rng=0)
    assert "BRGEMM" not in fb.compile(SPMM, A=A, B=np.ones((300, 64)), constant=["A"]).explain()


def test_a_dead_row_does_not_stop_repacking_and_still_cancels():
    dense, B, d = block_sparse(10, 16), whole(160, 64), np.ones(160, np.float32)
    dense[np.flatnonzero(dense.any(axis=1))[3]] = 0
    A = sp.csr_array(dense)
    np.testing.assert_array_equal(
        run(SPMM, "repacked once as bsr", A=A, B=B, constant=["A"]), dense @ B
    )
    d[~dense.any(axis=1)] = np.inf
    kernel = fb.compile("C(i,k) = A(i,j) * B(j,k) * d(i)", A=A, B=B, d=d, constant=["A"])
    np.testing.assert_array_equal(kernel().to_numpy(), dense @ B)


def test_a_constant_keeps_its_own_blocks():
    dense, B = block_sparse(20, 7), whole(140, 64)
    A = fb.tensor(dense, "bsr(7,7)")
    np.testing.assert_array_equal(run(SPMM, "is one batch", A=A, B=B, constant=["A"]), dense @ B)
    y = run("y(i) = A(i,j) * x(j)", "in slices", A=A, x=B[:, 0], constant=["A"])
    np.testing.assert_array_equal(y, dense @ B[:, 0])


def test_block_sparse_attention_is_two_products():
    dense, X = block_sparse(16, 16), whole(256, 64)
    program = "E(i,j) = A(i,j) * X(i,k) * X(j,k); Y(i,l) = E(i,j) * X(j,l)"
    kernel = fb.compile(program, A=fb.tensor(dense, "bsr(16,16)"), X=X)
    assert kernel.explain().count("BRGEMM") == 2
    np.testing.assert_array_equal(kernel(), dense * (X @ X.T) @ X)


def test_casts_and_padded_reads_are_stored_first():
    A, B = whole(100, 90) + 2048, whole(90, 80)
    narrow = run("C(i,j) = float16(A(i,k)) * float16(B(k,j))", A=A, B=B)
    np.testing.assert_array_equal(narrow, A.astype(np.float16).astype(np.float32) @ B)
    padded = run("C(i:102,j) = A(i-1,k) * B(k,j)", A=A, B=B)
    np.testing.assert_array_equal(padded, np.pad(A @ B, ((1, 1), (0, 0))))


def test_tiny_blocks_use_loops():
    A = sp.bsr_array(block_sparse(100, 2), blocksize=(2, 2))
    assert "BRGEMM" not in fb.compile("y(j) = A(i,j) * x(i)", A=A, x=whole(200)).explain()


TERMS = {
    "sum(k, (A(i,k) - B(k,j)) ** 2)": lambda a, b: ((a - b) ** 2).sum(1),
    "sum(k, abs(A(i,k) - B(k,j))) / 2": lambda a, b: np.abs(a - b).sum(1) / 2,
    "min(k, A(i,k) + B(k,j))": lambda a, b: (a + b).min(1),
    "max(k, A(i,k) * B(k,j)) + index(j)": lambda a, b: (a * b).max(1) + np.arange(b.shape[-1]),
    "max(k, min(A(i,k), B(k,j)))": lambda a, b: np.minimum(a, b).max(1),
    "A(i,k) * B(k,j)": lambda a, b: (a * b).sum(1),
}


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(67, 70, 131), (20, 9000, 37)])
def test_other_terms_run_in_the_microkernel(term, dtype, shape, threads):
    A, B = whole(*shape[:2], dtype=dtype), whole(*shape[1:], dtype=dtype)
    A[3], B[:, 5] = np.arange(shape[1]) % 11, -(np.arange(shape[1]) % 7)
    if A.dtype.kind == "f":
        A[1, 2], B[-1, 3] = np.nan, np.inf
    kernel = fb.compile(f"C(i,j) = {term}", A=A, B=B)
    assert "BRGEMM" in kernel.explain() or (dtype is np.int32 and " - " in term)  # That widens.
    assert_equal(kernel(), TERMS[term](A[:, :, None], B))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(2, 30, 2), (33, 50, 19), (130, 700, 75), (9, 20_000, 10)])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC"])
def test_complex_products(dtype, shape, orders, threads):
    def operand(sizes, order):
        return np.asarray(whole(*sizes) + 1j * np.roll(whole(*sizes), 7), dtype, order)

    A, B = operand(shape[:2], orders[0]), operand(shape[1:], orders[1])
    kernel = fb.compile("C(i,j) = conj(A(i,k)) * B(k,j) * 1j", A=A, B=B)
    assert "BRGEMM" in kernel.explain() or shape[0] == 2
    assert_equal(kernel(), A.conj() @ B * 1j)
    assert_equal(fb.compute("C(i,j) = A(i,k) * B(k,j)", A=A.real.copy(), B=B), A.real @ B)


def test_a_long_distance_does_not_drift():
    A, B = np.full((12, 300_000), 0.3, np.float32), np.zeros((16, 300_000), np.float32)
    kernel = fb.compile("D(i,j) = sum(k, (A(i,k) - B(j,k)) ** 2)", A=A, B=B)
    assert "BRGEMM" in kernel.explain()
    np.testing.assert_allclose(kernel().to_numpy(), 300_000 * float(A[0, 0]) ** 2, 1e-5)
