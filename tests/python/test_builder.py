"""Programs made from values, against the same arithmetic in NumPy."""

import math
import operator
import random

import numpy as np
import pytest
from checks import assert_close, assert_equal, refused, sparse, whole

import fibril as fb
from fibril.builder import Builder, Index, Symbol, call, indices, reduce, scan, statement

i, j = Index("i"), Index("j")
A, x, s = Symbol("A"), Symbol("x"), Symbol("s")

BINARY = ["add", "sub", "mul", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge"]
BY_A_SMALL_NUMBER = ["floordiv", "mod", "pow", "lshift", "rshift"]


def draw(rng, leaves, depth):
    """An expression of integers, and its value."""
    if depth == 0:
        return rng.choice(leaves)
    (a, u), (b, v) = draw(rng, leaves, depth - 1), draw(rng, leaves, rng.randrange(depth))
    name = rng.choice([*BINARY, *BY_A_SMALL_NUMBER, "neg", "invert", "abs"])
    function = getattr(operator, name)
    if name in ("neg", "invert", "abs"):
        return function(a), function(u)
    if name in BY_A_SMALL_NUMBER:
        b = v = rng.randint(1, 3)
    elif rng.random() < 0.3:
        a, u, b, v = (number := rng.randint(-3, 3)), number, a, u
    value = function(u, v)
    if value.dtype == bool:
        return function(a, b) + 0, value.astype(np.int64)
    return function(a, b), value


@pytest.mark.parametrize("in_subscript", [False, True])
def test_operators_keep_their_grouping(in_subscript):
    rng, values, table = random.Random(0), np.array([3, -2, 5, 0]), np.arange(7) * 10
    leaves = [(x(i), values), (i, np.arange(4)), (s(), np.full(4, 2))]
    for _ in range(300):
        body, expected = draw(rng, leaves, 4)
        if in_subscript:
            body, expected = A(body % 7), table[expected % 7]
        program = statement("y", [i], body + 0 * (x(i) + s() + A(0)))
        result = fb.interpret(program, x=values, s=np.int64(2), A=table)
        np.testing.assert_array_equal(result.to_numpy(), expected, program)


NUMBERS = [2.0, -0.0, 0.1, 1e22, 5e-324, math.inf, -math.inf, math.nan, True, 1 - 2j, -3]


@pytest.mark.parametrize("number", [*NUMBERS, -(2**63), 2**64 - 1, np.float32(0.1)])
def test_a_number_keeps_its_value_and_kind(number):
    assert repr(fb.interpret(statement("y", [], number)).item()) == repr(np.array(number).item())


def test_what_text_would_misread():
    values = np.array([1.0, 7.0, 3.0])

    def run(body, **operands):
        return fb.interpret(statement("y", [i.below(3)], body), x=values, **operands)

    assert_equal(run(call("**", -2, x(i))), (-2) ** values)
    assert_equal(run(x(call("where", True, s(), 0)), s=1), [7, 7, 7])
    assert_equal(run(x(call("int64", x(i) < math.inf))), [7, 7, 7])
    assert_equal(run(x(reduce("sum", j.below(2), j))), [7, 7, 7])
    assert_equal(run(x(reduce("max", j.below(3), j))), [3, 3, 3])
    beside = call("max", Symbol("j")(), reduce("min", j, x(j)))
    assert_equal(run(beside, j=2.0), [2, 2, 2])


def test_statements_scans_and_recurrences():
    builder, h, values = Builder(), Symbol("h"), whole(4, 5)
    totals = builder.define("totals", (i, j), scan("cumsum", j, A(i, j)))
    builder.define("h", i, h(i - 1) / 2 + reduce("max", j, totals(i, j)))
    tops = values.cumsum(1).max(1)
    expected = [sum(tops[k] / 2 ** (t - k) for k in range(t + 1)) for t in range(4)]
    assert_close(fb.compute(builder.program, A=values), expected)


@pytest.mark.parametrize("rank", [0, 1, 4])
def test_any_rank(rank):
    axes, values = indices(rank), whole(*range(2, 2 + rank))
    program = statement("y", axes[:1], reduce("sum", axes[1:], A(*axes) ** 2))
    assert_equal(fb.compute(program, A=values), (values**2).sum(tuple(range(1, rank))))


def test_a_program_goes_wherever_text_does():
    program = statement("y", [i], A(i, j) * x(j))
    matrix, vector = whole(4, 4), whole(4)
    assert_equal(
        fb.gradient(program, "x", A=matrix, x=vector)(vector, A=matrix, x=vector)["x"],
        vector @ matrix,
    )
    assert_equal(fb.simulate(program, A=sparse(matrix), x=vector).output, matrix @ vector)
    with refused(r"two sizes(.|\n)*y\(i\) = A\(i,j\) \* x\(j\)"):
        fb.compute(program, A=matrix, x=whole(5))


def test_a_graph_of_thousands_of_operations():
    builder, value = Builder(), x
    for number in range(3000):
        value = builder.define(builder.fresh("max"), i, call("max", value(i) - 1, number % 7))
    assert value.name == "max3001"
    assert_equal(fb.interpret(builder.program, x=np.array([0, 4000])), [3, 1000])


def test_thousands_of_operands():
    builder, value, operands = Builder(), x, {"x": np.zeros(2)}
    for number in range(1100):
        weight = Symbol(builder.fresh("w"))
        operands[weight.name] = np.full(2, number)
        value = builder.define(builder.fresh("y"), i, value(i) + weight(i))
    for result in (
        fb.interpret(builder.program, **operands),
        fb.compute(builder.program, fuse=False, **operands),
        fb.compile(builder.program, fuse=False, **operands)(**operands),
    ):
        assert_equal(result, [sum(range(1100))] * 2)
    with refused("operands by name", TypeError):
        fb.compute(builder.program, operands)
    with refused("operands by name", TypeError):
        fb.compile(builder.program)(operands)


WISHES = [
    "",
    "0",
    "a.b",
    "a_b",
    "a b",
    "sum",
    "inf",
    "x)\ny = 1 #",
    "größe",
    "a\u00d7b",
    "a_b2",
    "\0",
]


def test_fresh_names_are_distinct_names():
    builder = Builder()
    names = [builder.fresh(wish) for wish in WISHES]
    assert names[2:4] == ["a_b", "a_b2"]
    assert "größe" in names
    builder.define("y", [], sum(Symbol(name)() for name in names))
    assert builder.fresh("y") == "y2"
    operands = {name: 2**number for number, name in enumerate(names)}
    assert fb.interpret(builder.program, **operands).item() == 2 ** len(WISHES) - 1


@pytest.mark.parametrize("make", [Index, Symbol, lambda name: statement(name, [], 0)])
def test_other_names_are_refused(make):
    for name in ("", "0a", "a.b", "x)\ny = 1 #"):
        with refused("is not a name.*fresh"):
            make(name)
    for name in ("sum", "inf", "int8"):
        with refused("name of a function or a literal.*fresh"):
            make(name)
    with refused("expected text", TypeError):
        make(3)


def doubled(times):
    value = x(i)
    for _ in range(times):
        value = value * value
    return value


@pytest.mark.parametrize(
    ("make", "words", "kind"),
    [
        (lambda: call("softmax", x(i)), "neither a function nor an operator", ValueError),
        (lambda: call("*", x(i)), "operator on 1 operand", ValueError),
        (lambda: reduce("exp", i, x(i)), "not one of sum, prod", ValueError),
        (lambda: scan("sum", i, x(i)), "not one of cumsum", ValueError),
        (lambda: x(1 + reduce("max", j, A(j))), r"needs an extent.*below", ValueError),
        (lambda: x(i) * complex(0, math.inf), "scalar operand", ValueError),
        (lambda: doubled(100), "define a statement", ValueError),
        (lambda: x(i) * s, r"s\(\) of a Symbol", TypeError),
        (lambda: np.ones(3) * x(i), "a number or an Expression", TypeError),
        (lambda: x("i"), "a number or an Expression", TypeError),
        (lambda: reduce("sum", "i", x(i)), "expected an Index", TypeError),
        (lambda: statement("y", [i + 1], 0), "expected an Index", TypeError),
        (lambda: 0 < x(i) < 1, "no truth", TypeError),
    ],
)
def test_refusals(make, words, kind):
    with refused(words, kind):
        make()


def test_scatters_and_selections():
    from fibril.builder import argtopk, onto, topk

    e, j, r = Index("e"), Index("j"), Index("r")
    g, v, builder = Symbol("g"), Symbol("v"), Builder()
    largest = builder.define("largest", onto(g(e), 3), v(e), "max")
    builder.define("best", j, topk(j, 1, largest(j)))
    builder.define("order", r.below(3), argtopk(j, r, largest(j)))
    operands = {"g": np.array([0, 1, 1, 2]), "v": np.array([2.0, 5, 1, 3])}
    results = fb.compute(builder.program, **operands, outputs=("largest", "best", "order"))
    assert [own.to_numpy().tolist() for own in results] == [[2, 5, 3], [0, 5, 0], [1, 2, 0]]
