import platform
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from checks import assert_close, assert_equal, refused, sparse

import fibril as fb
from fibril.nn import attention

TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 1e-3, "bfloat16": 8e-3}
# Keys are in the lanes for the first, and queries for the second.
QUERY_COUNTS = [2, 70]


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def operands(queries, keys, depth=12, width=10, heads=(2,), dtype=np.float32):
    shapes = [(queries, depth), (keys, depth), (keys, width)]
    return [normal(*heads, *shape, seed=seed, dtype=dtype) for seed, shape in enumerate(shapes)]


def reference(q, k, v, causal=False, mask=None, scale=None):
    q, k, v = (np.asarray(x, np.float64) for x in (q, k, v))
    if q.ndim > 2:
        k, v = (
            np.repeat(x, max(q.shape[-3] // x.shape[-3], 1), -3) if x.ndim > 2 else x
            for x in (k, v)
        )
    scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = (
            np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask.astype(float)
        )
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=np.finfo(float).min))
    totals = weights.sum(-1, keepdims=True)
    return weights @ v / np.where(totals == 0, 1, totals)


def check(q, k, v, given_mask=None, **options):
    given = options if given_mask is None else options | {"mask": given_mask}
    result = attention(q, k, v, **given).to_numpy()
    expected = reference(q, k, v, **options)
    assert (result.shape, result.dtype) == (expected.shape, q.dtype)
    tolerance = TOLERANCES[q.dtype.name]
    np.testing.assert_allclose(
        result.astype(float), expected, tolerance, tolerance, equal_nan=False
    )


def patterns(queries, keys):
    rng = np.random.default_rng([queries, keys])
    row, column = np.indices((queries, keys))
    return {
        "late": (row % 16 == 15) | (column < 9),
        "random": rng.random((queries, keys)) < 0.6,
        "scattered": rng.random((queries, keys)) < 0.01,
        "band": abs(2 * row - column) < 60,
        "blocks": (rng.random((queries, keys)) < 0.5)[row // 32, column // 48],
        "padding": column < keys - 37,
        "all": column >= 0,
        "none": column < 0,
    }


def test_matches_the_interpreter():
    q, k, v = operands(19, 23, dtype=np.float64)
    program = """
        S(h,i,j) = where(index(j) <= index(i), 0.3 * sum(e, q(h,i,e) * k(h,j,e)), -inf)
        t(h,i) = sum(j, exp(S(h,i,j)))
        o(h,i,c) = exp(S(h,i,j)) * v(h,j,c) / t(h,i)
    """
    expected = fb.interpret(program, q=q, k=k, v=v).to_numpy()
    assert_close(attention(q, k, v, causal=True, scale=0.3), expected)


@pytest.mark.parametrize("causal", [False, True])
def test_lengths(causal, threads):
    for queries in [1, 2, 3, 8, 9, 16, 17, 150, 300]:
        for keys in [1, 5, 16, 255, 256, 257, 600]:
            check(*operands(queries, keys), causal=causal)


@pytest.mark.parametrize(("depth", "width"), [(1, 1), (3, 5), (64, 64), (81, 67)])
@pytest.mark.parametrize("queries", QUERY_COUNTS)
def test_head_sizes(depth, width, queries):
    check(*operands(queries, 140, depth, width), scale=-0.2)


@pytest.mark.parametrize("dtype", [np.float64, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("queries", QUERY_COUNTS)
def test_types(dtype, queries):
    q, k, v = operands(queries, 300, dtype=dtype)
    mask = np.where(patterns(queries, 300)["band"], normal(queries, 300), -np.inf).astype(dtype)
    check(q, k, v, mask=mask)


def test_types_promote():
    q, k, v = operands(20, 30)
    assert_close(attention(q, k.astype(float), v), reference(q, k, v))


@pytest.mark.parametrize("queries", [1, *QUERY_COUNTS])
def test_strides(queries):
    q, k, v = operands(queries, 150, heads=(2, 3))
    layouts = [
        lambda x: x.swapaxes(1, 2).copy().swapaxes(1, 2),
        np.asfortranarray,
        lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
        lambda x: np.repeat(x, 2, -1)[..., ::2],
    ]
    mask = normal(2, 3, queries, 150) > -1
    expected = attention(q, k, v, mask=mask).to_numpy()
    for layout in layouts:
        assert_equal(attention(layout(q), layout(k), layout(v), mask=layout(mask)), expected)


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize(
    "heads",
    [
        ((), (), ()),
        ((), (3,), (2, 1)),
        ((2, 1), (3,), (3,)),
        ((2, 6), (2, 2), (2, 2)),
        ((2, 12), (1, 3), (2, 6)),
        ((2, 6), (2,), (3,)),
        ((20,), (1,), ()),
    ],
)
def test_leading_axes_broadcast_and_heads_group(heads, queries):
    q, k, v = normal(*heads[0], queries, 12), normal(*heads[1], 40, 12), normal(*heads[2], 40, 10)
    check(q, k, v)
    check(q, k, v, causal=True)
    check(q, k, v, mask=normal(*heads[0], queries, 40) > 0)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("queries", [2, 150])
def test_dense_and_sparse_masks(queries, causal, threads):
    q, k, v = operands(queries, 290)
    for pattern in patterns(queries, 290).values():
        for mask in [
            pattern,
            np.where(pattern, 0, -np.inf),
            np.where(pattern, normal(290), -np.inf),
        ]:
            check(q, k, v, mask=mask, causal=causal)
            fill = False if mask.dtype == bool else -np.inf
            for format in ["csr", "coo", "bsr(16,16)", "bsr(3,7)"]:
                check(q, k, v, sparse(mask, format, fill), mask=mask, causal=causal)


def test_unstored_entries_of_a_mask_are_its_fill():
    q, k, v = operands(70, 150)
    pattern = patterns(70, 150)["band"]
    check(q, k, v, sparse(pattern, "csr", fill=True), mask=pattern)
    check(q, k, v, scipy.sparse.csr_array(pattern), mask=pattern)
    check(q, k, v, scipy.sparse.bsr_array(pattern, blocksize=(10, 5)), mask=pattern)
    bias = np.where(pattern, normal(70, 150), -2)
    for format in "csr", "bsr(10,5)":
        check(q, k, v, sparse(bias, format, fill=-2), mask=bias)


@pytest.mark.parametrize("queries", QUERY_COUNTS)
def test_masks_broadcast(queries):
    q, k, v = operands(queries, 150, heads=(2, 3))
    for shape in [
        (),
        (150,),
        (queries, 1),
        (2, 1, 1, 150),
        (3, queries, 150),
        (2, 1, queries, 150),
    ]:
        check(q, k, v, mask=np.asarray(normal(*shape) > -0.5))
        check(q, k, v, mask=normal(*shape), causal=True)


@pytest.mark.parametrize("queries", QUERY_COUNTS)
def test_a_fully_masked_row_gives_zeros(queries):
    q, k, v = operands(queries, 150)
    q[:, 1] = v[:, 5] = np.nan
    mask = np.ones((queries, 150), bool)
    mask[1] = False
    for given in [mask, np.where(mask, 0, -np.inf), sparse(mask, "csr")]:
        result = attention(q, k, v, mask=given).to_numpy()
        assert not result[:, 1].any()
        assert np.isnan(result[:, 0]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("queries", QUERY_COUNTS)
def test_masked_positions_have_no_effect(queries, special, dtype):
    q, k, v = operands(queries, 150, dtype=dtype)
    key = queries // 2
    attends = np.arange(queries) >= key
    mask = patterns(queries, 150)["random"]
    mask[:, key] = attends
    for options in [{"causal": True}, {"mask": mask}, {"mask": np.where(mask, 1, -np.inf)}]:
        expected = attention(q, k, v, **options).to_numpy()
        bad_k, bad_v = k.copy(), v.copy()
        bad_k[:, key] = bad_v[:, key, 3] = special
        result = attention(q, bad_k, bad_v, **options).to_numpy()
        np.testing.assert_array_equal(result[:, ~attends], expected[:, ~attends])
        expected[:, attends, 3] = special
        assert_equal(attention(q, k, bad_v, **options), expected)


@pytest.mark.parametrize("queries", QUERY_COUNTS)
def test_huge_scores(queries):
    q, k, v = operands(queries, 300)
    best = (q.astype(float) @ k.swapaxes(1, 2)).argmax(-1)
    assert_equal(attention(q * 1e18, k * 1e18, v), np.take_along_axis(v, best[..., None], 1))
    lowest = np.full((queries, 300), np.finfo(np.float32).min)
    lowest[0, 200:] = 0
    check(q, k, v, mask=lowest)


def test_empty_operands():
    assert attention(*operands(5, 7, heads=(0, 3))).shape == (0, 3, 5, 10)
    assert attention(*operands(0, 7)).shape == (2, 0, 10)
    assert attention(*operands(5, 7, width=0)).shape == (2, 5, 0)
    for queries in QUERY_COUNTS:
        check(*operands(queries, 0), causal=True)
        check(*operands(queries, 0), mask=np.ones((queries, 0), bool))
        q, k, v = operands(queries, 7, depth=0)
        assert_close(attention(q, k, v), reference(q, k, v, scale=1), 1e-6)


def test_bits_do_not_depend_on_threads(threads):
    q, k, v = operands(400, 400)
    mask = patterns(400, 400)["blocks"]
    result = attention(q, k, v, mask=mask)
    fb.set_num_threads(2)
    assert_equal(result, attention(q, k, v, mask=mask).to_numpy())


def test_refusals():
    q, k, v = operands(5, 7)
    with refused("attention: k is 2 x 7 x 11, but q of 2 x 5 x 12 needs a last axis of 12"):
        attention(q, k[..., 1:], v)
    with refused("attention: v is 2 x 6 x 10, but k of 2 x 7 x 12 needs 7 rows"):
        attention(q, k, v[:, 1:])
    with refused("attention: k is 3 x 7 x 12, but q of 2 x 5 x 12 needs leading axes"):
        attention(q, normal(3, 7, 12), v)
    with refused("attention: v is 3 x 7 x 10, but k of 2 x 7 x 12 needs leading axes"):
        attention(q[0], k, normal(3, 7, 10))
    for mask in [np.ones((7, 5), bool), sparse(np.ones((7, 5), bool), "csr")]:
        with refused("attention: the mask is 7 x 5, but a score tensor of 2 x 5 x 7"):
            attention(q, k, v, mask=mask)
    with refused("attention: q is 12, and needs at least 2 axes"):
        attention(q[0, 0], k, v)
    with refused("attention: v is complex64", TypeError):
        attention(q, k, v.astype(np.complex64))
    with refused("attention: the mask is int64", TypeError):
        attention(q, k, v, mask=np.ones((5, 7), np.int64))
    with refused("attention: causal must be True or False", TypeError):
        attention(q, k, v, np.ones((5, 7), bool))
    with refused("attention: scale must be real", TypeError):
        attention(q, k, v, scale="1")


def test_new_lengths_need_no_new_code(python, tmp_path):
    script = """
        import os, numpy as np, fibril as fb
        def run(queries, keys):
            q, k = np.ones((2, queries, 8), "f"), np.ones((2, keys, 8), "f")
            fb.nn.attention(q, k, k, mask=np.ones((queries, keys), bool))
            return len(os.listdir(os.environ["FIBRIL_CACHE_DIR"]))
        run(1, 30)
        before = run(30, 30)
        print(before > 0, {run(q, n) for n in range(31, 400, 17) for q in (1, n)} == {before})
    """
    assert python(script, FIBRIL_CACHE_DIR=tmp_path) == "True True"


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_is_linear_and_empty_blocks_are_skipped(python):
    """The scores would take 1 GiB, and then 4 TiB, which no run would finish computing."""
    script = """
        import re, numpy as np, scipy.sparse, fibril as fb
        def growth(x, **options):
            fb.nn.attention(x[:99], x[:99], x[:99], causal=True)
            peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
            before = peak()
            result = fb.nn.attention(x, x, x, **options).to_numpy()
            print((peak() - before) >> 10)
            return result
        x = np.random.default_rng(0).random((1 << 20, 4), np.float32)
        assert np.allclose(growth(x[: 1 << 14]), 0.5, atol=0.1)
        diagonal = scipy.sparse.identity(len(x), bool, "csr")
        assert np.array_equal(growth(x, mask=diagonal), x)
    """
    unmasked, masked = map(int, python(script).split())
    assert unmasked < 8
    assert masked < 64


def unit_script(cases):
    return f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from test_nn_attention import check, operands, patterns
        for queries, dtype in {cases}:
            mask = patterns(queries, 300)["padding"]
            check(*operands(queries, 300, 21, 35, dtype=dtype), mask=mask)
    """


@pytest.mark.parametrize("unit", ["baseline", "neon", "avx512"])
def test_each_vector_unit(python, unit):
    python(unit_script([(3, "f"), (70, "f")]), FIBRIL_VECTOR_UNIT=unit)


@pytest.mark.full
@pytest.mark.parametrize("unit", ["baseline", "neon", "avx2", "avx512-bf16"])
def test_each_vector_unit_and_type(python, unit):
    cases = [(queries, dtype) for queries in (1, 2, 4, 7, 70) for dtype in "efd"]
    oldest = unit == "baseline" and platform.machine() == "x86_64"
    processor = {"FIBRIL_CPU": "x86-64"} if oldest else {}
    python(unit_script(cases), FIBRIL_VECTOR_UNIT=unit, **processor)


@pytest.mark.parametrize("queries", [1, 100, 200])
@pytest.mark.parametrize("kind", ["plain", "causal", "boolean", "additive"])
def test_matches_pytorch(kind, queries):
    import torch

    q, k, v = (
        torch.from_numpy(normal(2, rows, heads, 32, seed=seed)).transpose(1, 2)
        for seed, (rows, heads) in enumerate([(queries, 6), (150, 2), (150, 2)])
    )
    bias = torch.from_numpy(normal(2, 1, queries, 150))
    mask = {"boolean": bias > 0, "additive": bias}.get(kind)
    expected = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=kind == "causal", enable_gqa=True
    )
    assert_close(attention(q, k, v, kind == "causal", mask), expected.numpy(), 1e-5)


def test_a_sparse_mask_that_would_close_nothing_is_refused():
    q, k, v = operands(5, 5)
    band = scipy.sparse.eye_array(5, format="csr")
    with refused("would close nothing"):
        attention(q, k, v, mask=band)
    for mask in band.astype(bool), fb.tensor(band, fill=-np.inf):
        assert_close(attention(q, k, v, mask=mask), v, 1e-6)
    check(q, k, v, band.toarray(), mask=band.toarray())
