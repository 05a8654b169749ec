"""MatMulScan's sums against NumPy's, and its counts against the paper's."""

import math

import ml_dtypes
import numpy as np
import pytest
from checks import assert_close, assert_equal, refused, sparse, whole

import fibril as fb
from fibril.scan import Cost, matmul_scan

POWERS = [(2, 1), (2, 2), (2, 11), (3, 1), (3, 7), (4, 2), (4, 6), (7, 4), (16, 4), (100, 2)]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
either_way = pytest.mark.parametrize("decompose", [False, True])


def cost_of(length, radix, decompose=False):
    sums, cost = matmul_scan(np.ones(length), radix, decompose=decompose)
    assert_equal(sums, np.arange(1, length + 1))
    return cost


@either_way
@pytest.mark.parametrize("radix", [2, 3, 5, 16, 63, 64, 65, 128, 1000, 2**63 - 1])
def test_any_radix_and_length(radix, decompose, threads):
    for length in [*range(70), 255, 256, 257, 1000, 4095, 4097, 100_003]:
        x = whole(length, dtype=np.float32)
        sums, _ = matmul_scan(x, radix, decompose=decompose)
        assert_equal(sums, np.cumsum(x), f"length {length}")


@pytest.mark.parametrize(("s", "k"), POWERS)
def test_counts_follow_lemma_1(s, k):
    n = s**k
    cost = cost_of(n, s)
    assert cost.depth == 2 * k - 1
    assert n // s**2 <= cost.matmuls <= math.ceil(2 * n / (s * (s - 1))) + 2 * k - 2
    assert cost.additions == (n - 1) * s // 2 + (n - s) - (s - 1) * (k - 1)
    assert abs(cost.additions - n * (1 + s / 2)) <= s**3 * k
    assert cost_of(n, s, decompose=True).rounds == cost.rounds


@pytest.mark.parametrize("k", [1, 2, 3, 10])
def test_radix_2_is_brent_kung(k):
    n = 2**k
    x = np.random.default_rng(k).standard_normal(n).astype(np.float32)
    sums, cost = matmul_scan(x, 2)
    up = [(np.arange(2 * d - 1, n, 2 * d), d) for d in 2 ** np.arange(k)]
    down = [(np.arange(3 * d - 1, n, 2 * d), d) for d in 2 ** np.arange(k - 1)[::-1]]
    for targets, distance in up + down:
        x[targets] += x[targets - distance]
    assert_equal(sums, x)  # The same additions round the same way.
    assert [additions for _, additions in cost.rounds] == [len(t) for t, _ in up + down]
    assert (cost.depth, cost.additions) == (2 * k - 1, 2 * n - k - 2)


def test_time_in_the_model():
    cost = cost_of(256, 4)
    assert isinstance(cost, Cost)
    assert [matmuls for matmuls, _ in cost.rounds] == [16, 4, 1, 1, 1, 4, 16]
    assert cost.time() == 43 * 16
    assert cost.time(100) == 43 * 16 + 7 * 100
    assert cost.time(latency=100, units=3) == 19 * 16 + 7 * 100
    assert cost.time(100, 3, streamed=False) == 19 * (16 + 100)
    assert cost.time(100, 10**6) == 7 * (16 + 100)
    assert "depth=7" in repr(cost)


def test_padding_can_pass_the_bound_that_decomposing_meets():
    assert (cost_of(8, 4).depth, cost_of(8, 4).depth_bound) == (3, 2)
    assert cost_of(8, 4, decompose=True).depth == 2
    for length, radix in [(70_001, 16), (2**20 - 1, 16), (1023, 4), (2**13 - 1, 2)]:
        padded, decomposed = cost_of(length, radix), cost_of(length, radix, decompose=True)
        assert decomposed.depth == decomposed.depth_bound == padded.depth - 1
        assert decomposed.matmuls <= 4 * length / (radix * (radix - 1)) + 2 * decomposed.depth


@pytest.mark.parametrize("radix", [2, 3, 4, 16])
def test_depth_of_the_decomposition(radix):
    for length in range(radix, 700):
        digits = [int(digit, radix) for digit in np.base_repr(length, radix)]
        k, totals = len(digits) - 1, sum(digits[:-1]) + (digits[-1] > 0) - 1
        cost = cost_of(length, radix, decompose=True)
        assert cost.depth_bound == 2 * k
        overlapped = max(2 * k - 1, k + cost_of(totals, radix).depth)
        assert cost.depth == overlapped + (totals > 0)


@either_way
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap(dtype, decompose):
    limits = np.iinfo(dtype)
    random = np.random.default_rng(0).integers(limits.min, limits.max, 5000, dtype, endpoint=True)
    for x in (random, np.full(5000, limits.max, dtype), np.full(5000, limits.min, dtype)):
        for radix in (2, 16, 300):
            sums, _ = matmul_scan(x, radix, decompose=decompose)
            assert_equal(sums, np.cumsum(x, dtype=sums.dtype))


@pytest.mark.parametrize(
    "dtype", [bool, *INTEGERS, "float16", ml_dtypes.bfloat16, "f4", "f8", "c8", "c16"]
)
def test_types_are_those_of_sums(dtype):
    for length in (0, 1, 5000):
        x = np.ones(length, dtype)
        sums, _ = matmul_scan(x)
        assert sums.dtype == fb.interpret("s = x(i)", x=x).dtype
        assert_equal(sums, np.arange(1, length + 1))


@either_way
def test_complex(decompose):
    real, imaginary = np.random.default_rng(0).standard_normal((2, 1000))
    x = real + 1j * imaginary
    assert_close(matmul_scan(x, 7, decompose=decompose)[0], np.cumsum(x))
    x[500] = complex(1, np.inf)
    sums = matmul_scan(x, 7, decompose=decompose)[0].to_numpy()
    np.testing.assert_allclose(sums.real, np.cumsum(x.real), atol=1e-12)
    np.testing.assert_allclose(sums.imag, np.cumsum(x.imag), atol=1e-12)


@either_way
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("radix", [2, 4, 16, 100])
def test_infinities_and_nans_reach_only_later_sums(radix, dtype, decompose):
    for first in [*range(0, 300, 7), 299]:
        for values in [(np.inf, 1), (-np.inf, -np.inf), (np.nan, 1), (np.inf, -np.inf)]:
            x = whole(300, dtype=dtype)
            x[min(first + 40, 299)], x[first] = values[1], values[0]
            sums, cost = matmul_scan(x, radix, decompose=decompose)
            assert_equal(sums, np.cumsum(x), f"{values} from {first}")
    assert cost.rounds == cost_of(300, radix, decompose).rounds


@either_way
def test_nothing_to_add_costs_nothing(decompose):
    for length in (0, 1):
        cost = cost_of(length, 16, decompose)
        assert (cost.depth, cost.matmuls, cost.additions, cost.time(5, 2)) == (0, 0, 0, 0)


@either_way
def test_a_huge_radix_is_counted_but_not_stored(decompose):
    cost = cost_of(200_000, 10**12, decompose)
    assert (cost.depth, cost.matmuls, cost.additions) == (1, 1, 200_000 * 199_999 // 2)


def test_the_input_is_left_alone():
    x = whole(100)
    for operand in (x, x[::-3], np.broadcast_to(2.0, 50), x.tolist()):
        assert_equal(matmul_scan(operand, 4)[0], np.cumsum(operand))
    np.testing.assert_array_equal(x, whole(100))
    sums, _ = matmul_scan(sparse(x, fill=1))
    assert_equal(sums, np.cumsum(x))
    assert sums.fill == 0


@either_way
@pytest.mark.parametrize(
    ("source", "target"),
    [(np.s_[:], np.s_[:]), (np.s_[::-2], np.s_[::-2]), (np.s_[:-1], np.s_[1:])],
)
def test_out_may_be_the_input_or_overlap_it(source, target, decompose):
    x = whole(1001)
    expected = x.copy()
    expected[target] = np.cumsum(x[source])
    sums, _ = matmul_scan(x[source], 4, decompose=decompose, out=x[target])
    np.testing.assert_array_equal(x, expected)
    assert np.shares_memory(np.asarray(sums), x)


def test_out_of_another_type():
    x = np.ones(3000, np.float16)
    matmul_scan(x, out=x)
    np.testing.assert_array_equal(x, np.arange(1, 3001).astype(np.float16))


def test_refusals():
    x = np.ones(4)
    for radix in (1, 0, -3):
        with refused("at least 2"):
            matmul_scan(x, radix)
    with refused("under 2\\*\\*63"):
        matmul_scan(x, 2**70)
    for radix in (2.5, "4", None):
        with refused("whole number", TypeError):
            matmul_scan(x, radix)
    with refused("vector, not 2 x 2"):
        matmul_scan(x.reshape(2, 2))
    with refused("vector, not a scalar"):
        matmul_scan(3.0)
    with refused("out is 5"):
        matmul_scan(x, out=np.ones(5))
    with refused("cannot hold", TypeError):
        matmul_scan(x, out=np.ones(4, int))
    with refused("read-only"):
        matmul_scan(x, out=np.broadcast_to(x, 4))
    _, cost = matmul_scan(x, np.int32(2))
    for latency, units in [(-1, 1), (math.nan, 1), (0, 0)]:
        with refused("at least"):
            cost.time(latency, units)
    with refused("real number", TypeError):
        cost.time("slow")
