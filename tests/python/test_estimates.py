"""Plans for operands that are skewed or mostly unread, and the notice of a slow one."""

import warnings

import numpy as np
import pytest
from checks import assert_equal, entries

import fibril as fb


def test_a_join_on_hubs_is_not_gathered_whole():
    """Spread evenly, these entries would meet 70,000 times. In their hubs they meet 4 million."""
    rng = np.random.default_rng(0)
    coords = rng.integers(0, [[8000], [200], [8000]], (3, 60_000))
    coords[1:, :2000] = 7
    X = fb.from_coo(coords, np.ones(60_000), (8000, 200, 8000))
    kernel = fb.compile("G(i,p) = X(i,j,k) * X(p,j,k)", X=X)
    assert "million entries; gathered in a dense workspace" in kernel.explain()
    sizes = np.unique(coords[1] * 8000 + coords[2], return_counts=True)[1]
    assert float(kernel().sum()) == (sizes**2).sum()


def test_a_real_knowledge_graph(data_folder):
    X = fb.read(data_folder / "data" / "tensors" / "fb15k-237.tns.gz")
    plan = fb.compile("G(i,p) = X(i,j,k) * X(p,j,k)", X=X).explain()
    assert "million entries; gathered in a dense workspace" in plan


def chain(n, fill=0):
    return fb.from_coo([np.arange(n - 1), np.arange(1, n)], np.ones(n - 1), (n, n), "csr", fill)


def test_a_formula_that_visits_every_coordinate_gives_a_notice_before_it_runs():
    program = "y(i) = sum(j, sin(A(i,j) + x(i) * x(j)))"
    operands = {"A": chain(10**6), "x": np.ones(10**6)}
    with warnings.catch_warnings(action="error"), pytest.raises(fb.Notice) as caught:
        fb.compute(program, **operands)
    message, line, marks = str(caught.value).splitlines()
    assert "where A stores nothing" in message
    assert line[marks.index("^")] == "+"
    assert message in fb.compile(program, **operands).explain()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "program",
    [
        "y(i) = sum(j, where(A(i,j) != 0, sin(A(i,j) + x(i) * x(j)), 0))",
        "y(i) = sum(j, (A(i,j) - x(j)) ** 2)",
    ],
)
def test_others_give_none(program):
    assert fb.compute(program, A=chain(10**6), x=np.ones(10**6)).shape == (10**6,)


STEP = "e(j) = min(i, d(i) + W(i,j))"


def test_a_step_from_a_frontier_has_its_size():
    d = fb.from_coo([[5, 90]], [1.0, 2.0], (10**6,), "s", np.inf)
    kernel = fb.compile(STEP, d=d, W=chain(10**6, np.inf))
    assert "hash workspace" in kernel.explain()
    assert entries(kernel()) == {(6,): 2, (91,): 3}


@pytest.mark.parametrize("way", ["out", "loan"])
def test_a_later_nan_is_seen(way):
    """Whether a tensor holds one is remembered, until it is written or lent."""
    W, d = chain(4, np.inf), fb.from_coo([[0]], [1.0], (4,), "s", np.inf)
    assert_equal(fb.compute(STEP, d=d, W=W), [np.inf, 2, np.inf, np.inf])
    if way == "out":
        fb.compute("V(i,j) = W(i,j) + z", W=W, z=0.0, out=W)
        spoiled = fb.from_coo([[0, 1, 2], [1, 2, 3]], [1, 1, np.nan], (4, 4), "csr", np.inf)
        fb.compute("V(i,j) = S(i,j)", S=spoiled, out=W)
    else:
        lent = fb.tensor(W, fill=0, copy=False).to_scipy(copy=False)
        fb.compute(STEP, d=d, W=W)
        lent.data[2] = np.nan
    assert_equal(fb.compute(STEP, d=d, W=W), [np.inf, 2, np.inf, np.nan])
