"""Programs under PyTorch's autograd."""

import gc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from gradient_cases import CASES, draw, random_program
from torch.utils.checkpoint import checkpoint

import fibril as fb
import fibril.torch
from fibril.torch import compute, einsum

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* is in beta")
PRODUCT = "y(i) = tanh(sum(j, A(i,j) * x(j)))"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def leaves(kinds, rng):
    operands, wrt = draw(kinds, rng)
    copies = {name: leaf(*kinds[name]) for name in wrt}
    for name, copy in copies.items():
        copy.detach().copy_(torch.from_numpy(operands[name]))
    return operands, copies


@pytest.mark.parametrize("case", CASES)
def test_gradcheck(case):
    program, kinds = CASES[case]
    operands, inputs = leaves(kinds, np.random.default_rng(1))

    def function(*values):
        result = compute(program, **operands | dict(zip(inputs, values, strict=True)))
        return result.to_dense()

    assert torch.autograd.gradcheck(function, tuple(inputs.values()))
    assert torch.autograd.gradgradcheck(function, tuple(inputs.values()), fast_mode=True)


@pytest.mark.parametrize("number", range(40))
def test_random_programs_against_dense_pytorch(number):
    rng = np.random.default_rng(100 + number)
    program, shapes, evaluate = random_program(rng)
    _, dense = leaves(shapes, rng)
    mixed, masks = {}, {}
    for name, value in dense.items():
        layouts = [torch.strided, torch.sparse_coo, torch.sparse_csr][: value.dim() + 1]
        layout = layouts[rng.integers(len(layouts))]
        masks[name] = torch.tensor(rng.random(value.shape) < 0.6) | (layout == torch.strided)
        own = value.detach().mul_(masks[name]).clone()
        mixed[name] = own if layout == torch.strided else own.to_sparse(layout=layout)
        mixed[name].requires_grad_()
    expected, found = evaluate(torch, dense), compute(program, **mixed).to_dense()
    torch.testing.assert_close(found, expected)
    seed = torch.randn_like(expected)
    found.backward(seed)
    slopes = torch.autograd.grad(expected, list(dense.values()), seed, materialize_grads=True)
    for (name, own), slope in zip(mixed.items(), slopes, strict=True):
        assert own.grad.layout == own.layout
        torch.testing.assert_close(own.grad.to_dense(), slope * masks[name])


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_sparse_gradient_has_the_stored_zeros_too(layout, dtype):
    places, values = [[0, 0, 2, 3], [1, 4, 0, 2]], torch.tensor([0.5, 0, -1, 0], dtype=dtype)
    A = torch.sparse_coo_tensor(places, values, (4, 5), check_invariants=True).coalesce()
    A, x = A.to_sparse(layout=layout).requires_grad_(), leaf(5, dtype=dtype)
    dense = A.detach().to_dense().requires_grad_()
    (found,) = torch.autograd.grad(compute(PRODUCT, A=A, x=x).sum(), A)
    (dense @ x).tanh().sum().backward()
    assert found.layout == (layout if layout == torch.sparse_csr else torch.sparse_coo)
    entries = found.to_sparse_coo().coalesce()
    assert entries.indices().tolist() == places
    torch.testing.assert_close(entries.values(), dense.grad[*places])


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "bsc"])
@pytest.mark.parametrize("use", ["twice", "transposed", "batched"])
def test_a_sparse_leaf_of_each_layout_accumulates(layout, use):
    dense = torch.randn(4, 4).double() * torch.block_diag(torch.ones(2, 2), torch.eye(2))
    dense = torch.stack([dense, 2 * dense]) if use == "batched" else dense
    block = (2, 2) if layout[0] == "b" else None
    A = dense.to_sparse(layout=getattr(torch, f"sparse_{layout}"), blocksize=block)
    entries, x = A.to_sparse_coo().coalesce(), torch.randn(4).double()
    stored = torch.zeros_like(dense).index_put(tuple(entries.indices()), x.new_ones(()))
    for own, matrix in ((einsum, A.requires_grad_()), (torch.einsum, dense.requires_grad_())):
        for _ in range(2):
            other = matrix.transpose(0, 1) if use == "transposed" else matrix
            first, second = (own("...ij,j->...i", each, x).to_dense() for each in (matrix, other))
            (first * second.sin()).sum().backward()
    torch.testing.assert_close(A.grad.to_dense(), dense.grad * stored)


def test_a_sparse_result_feeds_another_program_and_edge_weights_learn():
    places, weights, U, x = torch.tensor([[0, 1, 1, 2], [2, 0, 1, 2]]), leaf(4), leaf(3, 2), leaf(3)

    def function(weights, U, x):
        S = torch.sparse_coo_tensor(places, weights, (3, 3), check_invariants=True)
        A = compute("A(i,j) = S(i,j) * U(i,k) * U(j,k)", S=S, U=U)
        assert A.layout != torch.strided
        return compute(PRODUCT, A=A, x=x)

    assert torch.autograd.gradcheck(function, (weights, U, x))


def test_a_fill_that_is_zero_by_chance_has_a_gradient():
    s = torch.zeros((), requires_grad=True)
    compute("Y(i,j) = A(i,j) + s", A=fb.tensor(np.eye(30), "csr"), s=s).sum().backward()
    assert s.grad == 900


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk,k", [(3, 4), (4, 2), (2,)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ii->i", [(3, 3)]),
        ("i,->", [(3,), ()]),
    ],
)
def test_einsum(subscripts, shapes):
    inputs = [leaf(*shape) for shape in shapes]
    results = [own(subscripts, *inputs) for own in (einsum, torch.einsum)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), inputs) for y in results))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves(dtype):
    x = torch.tensor([1, 2], dtype=dtype, requires_grad=True)
    y = compute("y(i) = x(i) * x(i)", x=x)
    y.sum().backward()
    assert y.dtype == dtype
    assert x.grad.tolist() == [2, 4]


def test_a_write_before_the_backward_pass_is_noticed():
    for written in range(2):
        A = torch.randn(3, 3).double()
        y = compute(PRODUCT, A=A, x=leaf(3))
        (A, y)[written].mul_(2)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


def scramble(matrix):
    """Writes to every array of a SciPy matrix, and leaves it valid."""
    matrix.data[...] = 0
    if matrix.format == "coo":
        matrix.col[:] = 0
    else:
        matrix.eliminate_zeros()


CONSTANTS = {
    "numpy": (np.array, lambda A: A.fill(0)),
    "tensor": (lambda A: fb.tensor(A.copy()), lambda A: A.to_numpy().fill(0)),
    "sparse-tensor": (lambda A: fb.tensor(A, "csr"), lambda A: A._compressed_arrays()[0].fill(0)),
    **{kind: (getattr(sp, f"{kind}_array"), scramble) for kind in ("csr", "csc", "bsr", "coo")},
}


@pytest.mark.parametrize("kind", CONSTANTS)
@pytest.mark.parametrize("create_graph", [False, True])
def test_the_backward_pass_sees_constants_as_the_forward_pass_did(kind, create_graph):
    make, change = CONSTANTS[kind]
    values, shift, x = np.triu(np.arange(16.0).reshape(4, 4)) / 20, np.ones(4), leaf(4)
    (expected,) = torch.autograd.grad((torch.tensor(values) @ x + 1).tanh().sum(), x)
    A = make(values)
    y = compute("y(i) = tanh(sum(j, A(i,j) * x(j)) + b(i))", A=A, x=x, b=shift)
    change(A)
    shift.fill(9)
    assert not fb.tensor(A).to_numpy().any()
    (found,) = torch.autograd.grad(y.sum(), x, create_graph=create_graph)
    torch.testing.assert_close(found, expected)


def test_a_broadcast_constant_is_not_expanded():
    x, side = leaf(3), 10**6
    A = np.broadcast_to(np.arange(float(side)), (side, side))
    y = compute("y = sum(i, A(p(i),p(i)) * x(i))", A=A, p=np.array([5, 0, 70]), x=x)
    y.backward()
    assert x.grad.tolist() == [5, 0, 70]


def test_a_kept_loss_holds_no_memory_after_the_backward_pass():
    values, x = np.ones((7, 3)), leaf(3)
    loss = compute("t = sum(i, tanh(sum(j, A(i,j) * x(j))))", A=torch.from_numpy(values), x=x)
    operand, copies = weakref.ref(values), weakref.ref(loss.grad_fn.call)
    del values
    loss.backward(retain_graph=True)
    once = x.grad.clone()
    assert operand() is not None and copies() is not None
    loss.backward()
    assert operand() is None and copies() is None
    assert not vars(loss.grad_fn)
    torch.testing.assert_close(x.grad, 2 * once)
    with pytest.raises(RuntimeError, match="a second time"):
        loss.backward()


def test_a_checkpoint_frees_the_operands_and_restores_them():
    A, x, made = leaf(3, 3), leaf(3), []

    def function(A, x):
        made.append(weakref.ref((inner := 2 * A).untyped_storage()))
        return compute(PRODUCT, A=inner, x=x)

    y = checkpoint(function, A, x, use_reentrant=False)
    assert made[0]() is None
    slopes = (torch.autograd.grad(own.sum(), (A, x)) for own in (y, (2 * A @ x).tanh()))
    torch.testing.assert_close(*slopes)


def test_writes_that_a_hook_allows_leave_the_gradient_as_it_was():
    A, x = torch.randn(3, 3).double(), leaf(3)
    expected = torch.autograd.grad((A @ x).tanh().sum(), x)
    with torch.autograd.graph.allow_mutation_on_saved_tensors():
        y = compute(PRODUCT, A=A, x=x)
        A.mul_(2)
        torch.testing.assert_close(torch.autograd.grad(y.add_(1).sum(), x), expected)


def test_a_derivation_is_kept_and_its_operands_are_not(monkeypatch):
    A = np.ones((7, 3))
    compute(PRODUCT, A=A, x=leaf(3)).sum().backward()
    array = weakref.ref(A)
    del A
    gc.collect()
    assert array() is None
    monkeypatch.delattr(fibril._core, "derive_gradient")
    assert compute(PRODUCT, A=np.ones((7, 3)), x=leaf(3)).requires_grad


def test_inside_a_compiled_function():
    A, x = leaf(3, 3), leaf(3)
    y = torch.compile(lambda A, x: compute(PRODUCT, A=A, x=2 * x), backend="fibril")(A, x)
    slopes = (torch.autograd.grad(own.sum(), x) for own in (y, (2 * A @ x).tanh()))
    torch.testing.assert_close(*slopes)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_refusals():
    x = leaf(3)
    with pytest.raises(fb.Error, match="cannot differentiate prod"):
        compute("t = prod(i, x(i))", x=x)
    torch.testing.assert_close(compute("t = prod(i, x(i))", x=x.detach()), x.detach().prod())
    with pytest.raises(fb.Error, match="not format"):
        compute("y(i) = x(i)", x=x, format="s")
    with pytest.raises(fb.Error, match=r"torch\.func"):
        torch.func.grad(lambda x: einsum("i->", x))(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(fb.Error, match="has a tangent"):
        einsum("i->", torch.autograd.forward_ad.make_dual(x.detach(), x.detach()))
    with pytest.raises(fb.Error, match="dense dimensions"):
        einsum("ij->", torch.eye(4).to_sparse(1).requires_grad_())
    A = torch.eye(3).double().to_sparse().requires_grad_()
    with pytest.raises(fb.Error, match="A is sparse, so its gradient has no derivative"):
        torch.autograd.grad(compute(PRODUCT, A=A, x=x).sum(), A, create_graph=True)
