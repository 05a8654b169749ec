"""Reductions over entries that are not stored, in closed form."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import refused

import fibril as fb

ROWS, COLUMNS = 600, 2000


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


X = sp.random_array((ROWS, COLUMNS), density=0.004, format="csr", rng=0)
D = X.toarray()
OPERANDS = {
    "m": normal(COLUMNS),
    "u": normal(ROWS),
    "C": normal(20, COLUMNS),
    "W": normal(ROWS, 20),
    "p": np.random.default_rng(0).permutation(COLUMNS),
}
m, u, C, W, p = OPERANDS.values()
CASES = {
    "r(j) = sum(i, (X(i,j) - m(j))**2)": lambda: ((D - m) ** 2).sum(0),
    "r(i) = mean(j, abs(X(i,j) - u(i)))": lambda: abs(D - u[:, None]).mean(1),
    "r(i) = max(j, X(i,j) - u(i) * (X(i,j) + 1))": lambda: (D - u[:, None] * (D + 1)).max(1),
    "r = sum(i, j, exp(X(i,j) - m(j)))": lambda: np.exp(D - m).sum(),
    "r(i,c) = sum(j, (X(i,j) - C(c,j))**2)": lambda: np.array([((D - c) ** 2).sum(1) for c in C]).T,
    "r(i,c) = sum(j, abs(X(i,j) - C(c,j)))": lambda: np.array([abs(D - c).sum(1) for c in C]).T,
    "r(i) = sum(j, exp(X(i,j)) * m(j))": lambda: np.exp(D) @ m,
    "r = sum(i, j, (X(i,j) - sum(k, W(i,k) * C(k,j)))**2)": lambda: ((D - W @ C) ** 2).sum(),
    "r(i) = min(j, where(X(i,j) != 0, p(j), size(X,1)))": lambda: np.where(D, p, COLUMNS).min(1),
}


def used(program, operands):
    return {name: operands[name] for name in fb.compile(program).inputs}


def cycles(kernel):
    units = {"": 1, "thousand": 1e3, "million": 1e6, "billion": 1e9}
    words = [
        own.partition(" cycles")[0].partition(" ")
        for own in kernel.explain().split("estimate: ")[1:]
    ]
    return sum(float(number) * units[unit] for number, _, unit in words)


@pytest.mark.parametrize("format", ["csr", "csc", "dcsr"])
@pytest.mark.parametrize("program", CASES)
def test_the_work_follows_the_stored_entries(program, format, threads):
    operands = used(program, OPERANDS | {"X": fb.tensor(X, format)})
    kernel = fb.compile(program, **operands)
    assert 4 * cycles(kernel) < cycles(fb.compile(program, fuse=True, **operands))
    np.testing.assert_allclose(kernel().to_numpy(), CASES[program](), rtol=1e-10)


@pytest.mark.parametrize(("kind", "bound"), [(np.float32, 1e-5), (np.float64, 1e-10)])
@pytest.mark.parametrize("term", ["(X(i,j) - C(c,j))**2", "abs(X(i,j) - C(c,j))"])
@pytest.mark.parametrize("noise", [0, 1e-6, 1e-3, 1])
def test_a_closed_form_that_would_cancel_is_not_used(term, noise, kind, bound):
    """The centres are nearly rows of X, which are large."""
    T = (X * 1e6).astype(kind)
    centres = (T[:20].toarray() + noise * C).astype(kind)
    kernel = fb.compile(f"r(i,c) = sum(j, {term})", X=T, C=centres)
    assert "where(" in kernel.explain()
    differences = np.array([(T[:40].toarray() - centre) for centre in centres], np.float64)
    expected = (differences**2 if "**" in term else abs(differences)).sum(2).T
    np.testing.assert_allclose(kernel().to_numpy()[:40], expected, rtol=bound)


def test_the_loss_of_an_exact_factorisation_is_zero():
    left, right = np.zeros((ROWS, 2)), np.zeros((2, COLUMNS))
    left[:9, 0], right[0, :30] = 1e8 + np.arange(9), 3 + np.arange(30)
    program = "r = sum(i, j, (X(i,j) - sum(k, W(i,k) * C(k,j)))**2)"
    assert fb.compute(program, X=sp.csr_array(left @ right), W=left, C=right).item() == 0


@pytest.mark.parametrize("special", [np.inf, np.nan])
@pytest.mark.parametrize("program", list(CASES)[:7])
def test_special_values_give_what_the_direct_sum_does(program, special):
    operands = {name: own.copy() for name, own in used(program, OPERANDS | {"X": X}).items()}
    for own in operands.values():
        (own.data if sp.issparse(own) else own.reshape(-1))[X.indices[0]] = special
    direct = fb.compute(program, fuse=True, **operands).to_numpy()
    np.testing.assert_allclose(fb.compute(program, **operands).to_numpy(), direct, rtol=1e-10)


def test_a_default_that_no_entry_has_does_not_count():
    full = sp.lil_array((3000, 3000))
    full[0] = 1
    m = np.full(3000, 5.0)
    m[0] = np.inf
    program = "r(i) = sum(j, where(X(i,j) != 0, 1, m(i)))"
    assert fb.compute(program, X=full.tocsr(), m=m).to_numpy()[:2].tolist() == [3000, 15000]


def test_a_lookup_that_fails_is_still_reported():
    with refused("lookup is out of range"):
        fb.compute("r(i) = sum(j, (X(i,j) - m(p(j) + 1))**2)", X=X, m=m, p=p)
