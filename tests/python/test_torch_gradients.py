"""Programs under PyTorch's autograd."""

import gc
import weakref

import numpy as np
import pytest
import torch
from gradient_cases import CASES, draw, random_program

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
        return compute(program, **operands | dict(zip(inputs, values, strict=True)))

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
    assert found.layout == layout
    entries = found.to_sparse_coo().coalesce()
    assert entries.indices().tolist() == places
    torch.testing.assert_close(entries.values(), dense.grad[*places])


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
    with pytest.raises(fb.Error, match="must be dense, COO"):
        einsum("ij->", torch.eye(4).to_sparse_bsr((2, 2)).requires_grad_())
    A = torch.eye(3).double().to_sparse().requires_grad_()
    with pytest.raises(fb.Error, match="A is sparse, so its gradient has no derivative"):
        torch.autograd.grad(compute(PRODUCT, A=A, x=x).sum(), A, create_graph=True)
