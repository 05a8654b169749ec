import threading

import ml_dtypes
import numpy as np
import pytest

import fibril as fb


def blocks(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def reduced(As, Bs):
    return sum(A.astype(np.float64) @ B.astype(np.float64) for A, B in zip(As, Bs, strict=True))


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        (np.float32, np.float32),
        (np.float64, np.float64),
        (np.float16, np.float32),
        (ml_dtypes.bfloat16, np.float32),
        (np.int8, np.int32),
        (np.uint8, np.int32),
    ],
)
def test_types_are_those_of_sums(dtype, result):
    As, Bs = blocks(3, 7, 9, dtype=dtype), blocks(3, 9, 21, dtype=dtype, seed=1)
    C = np.asarray(fb.brgemm(As, Bs))
    assert C.dtype == result
    np.testing.assert_array_equal(C, reduced(As, Bs))


def test_bytes_do_not_saturate():
    A, B = np.full((1, 1, 2), 255, np.uint8), np.full((1, 2, 1), 127, np.int8)
    assert int(fb.brgemm(A, B)) == 64770


def test_c_is_updated_in_place_and_unread_when_beta_is_zero():
    As, Bs, C = blocks(2, 5, 3), blocks(2, 3, 4, seed=1), blocks(5, 4, seed=2)
    expected = 0.5 * C - 3 * reduced(As, Bs)
    assert np.shares_memory(np.asarray(fb.brgemm(As, Bs, C, alpha=-3, beta=0.5)), C)
    np.testing.assert_array_equal(C, expected)
    for alpha in (1, 2):
        C[:] = np.nan
        fb.brgemm(As, Bs, C, alpha)
        np.testing.assert_array_equal(C, alpha * reduced(As, Bs))


LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    "gaps": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "padded": lambda x: np.concatenate([x, x], axis=-1)[..., : x.shape[-1]],
    "backwards": lambda x: x[::-1].copy()[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_strides(layout):
    As, Bs, C = blocks(3, 6, 5), blocks(3, 5, 11, seed=1), blocks(6, 11, seed=2)
    out = layout(C.copy())
    fb.brgemm(layout(As), [layout(Bs[0]), Bs[1], Bs[2]], out, beta=1)
    np.testing.assert_array_equal(out, C + reduced(As, Bs))


def test_c_may_be_one_of_the_blocks():
    As, Bs = blocks(2, 20, 20), blocks(2, 20, 20, seed=1)
    expected = Bs[0] + reduced(As, Bs)
    fb.brgemm(As, Bs, Bs[0], beta=1)
    np.testing.assert_array_equal(Bs[0], expected)


def test_an_empty_batch():
    np.testing.assert_array_equal(fb.brgemm(blocks(0, 2, 3), blocks(0, 3, 4)), np.zeros((2, 4)))
    np.testing.assert_array_equal(fb.brgemm([], [], np.ones((2, 4)), beta=3), np.full((2, 4), 3))
    assert fb.brgemm(blocks(2, 0, 3), blocks(2, 3, 4)).shape == (0, 4)


def test_threads_share_a_kernel():
    cases = [(blocks(4, 16, 8, seed=seed), blocks(4, 8, 24, seed=seed + 9)) for seed in range(4)]
    results = {}

    def work(number):
        results[number] = [np.asarray(fb.brgemm(*cases[number])) for _ in range(200)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number, case in enumerate(cases):
        assert (np.array(results[number]) == reduced(*case)).all()


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ((blocks(2, 3, 4), blocks(3, 4, 5)), ValueError, "2 blocks of 3 x 4, and B has 3 of 4 x 5"),
        ((blocks(2, 3, 4), blocks(2, 5, 5)), ValueError, "N of m x k and N of k x n"),
        (([blocks(3, 4), blocks(2, 4)], blocks(2, 4, 5)), ValueError, "two shapes"),
        ((blocks(1, 3, 4), blocks(1, 4, 5), blocks(3, 4)), ValueError, "3 x 5, and C is"),
        ((blocks(4), blocks(4)), ValueError, "matrices or a stack"),
        (([], []), ValueError, "no blocks"),
        ((blocks(1, 3, 4), blocks(1, 4, 5, dtype=np.int8)), TypeError, "float32 by int8"),
        ((blocks(1, 3, 4), blocks(1, 4, 5), blocks(3, 5, dtype=np.int32)), TypeError, "C is int32"),
        ((blocks(1, 3, 4), blocks(1, 4, 5), None, 1j), TypeError, "must be real"),
        ((*[blocks(1, 3, 3, dtype=np.int8)] * 2, None, 0.5), ValueError, "whole alpha"),
    ],
)
def test_refusals(arguments, kind, words):
    with pytest.raises(kind, match=words) as caught:
        fb.brgemm(*arguments)
    assert isinstance(caught.value, fb.Error)
