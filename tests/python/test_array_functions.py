"""NumPy's functions on sparse tensors, in every format and with other fills, against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import presets, refused, whole

import fibril as fb
from fibril import array_api as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = [(7,), (5, 6), (3, 4, 5)]


def stored(array, format, fill):
    places = np.nonzero((array != fill) & ((array == array) | (fill == fill)))
    return fb.from_coo(places, array[places], array.shape, format, fill)


def random_pair(shape, format, fill, seed, dtype):
    """An array, and the tensor of it. Beside another fill, some entries are 0."""
    values = whole(*shape, density=0.9, seed=seed)
    is_stored = np.random.default_rng(seed).random(shape) < 0.4
    array = np.where(is_stored, values, fill).astype(dtype)
    return array, stored(array, format, array.dtype.type(fill).item())


def cases(least_rank=1, fills=(0, 2), dtype=np.float64):
    for shape in SHAPES[least_rank - 1 :]:
        for format in presets(len(shape))[1:]:
            for fill in fills:
                yield [random_pair(shape, format, fill, seed, dtype) for seed in (0, 1)]


def as_arrays(result):
    if isinstance(result, tuple | list):
        return [as_arrays(own) for own in result]
    return result.to_numpy() if isinstance(result, fb.Tensor) else np.asarray(result)


def check(function, pairs, stays_sparse=False):
    arrays, tensors = zip(*pairs, strict=True)
    count = function.__code__.co_argcount
    expected, result = function(*arrays[:count]), function(*tensors[:count])
    several = isinstance(expected, tuple | list)
    for actual, wanted in zip(
        *(own if several else [own] for own in (result, expected)), strict=True
    ):
        np.testing.assert_allclose(
            as_arrays(actual), wanted, 1e-6, 1e-12, err_msg=str(tensors[0]), strict=True
        )
        if stays_sparse and arrays[0].ndim > 1:  # A short vector may be made dense.
            assert not actual._is_dense, tensors[0]


# fmt: off
SPARSE = {
    "floor": lambda a: np.floor(a / 3),
    "rint": lambda a: np.rint(a * 0.75),
    "round": lambda a: np.round(a / 7, 2),
    "sign": lambda a: np.sign(a),
    "arcsinh": lambda a: np.arcsinh(a),
    "isfinite": lambda a: np.isfinite(a),
    "modf": lambda a: np.modf(a / 4),
    "floor_divide": lambda a: a // 2,
    "remainder": lambda a: a % (1 + np.arange(a.shape[-1], dtype=a.dtype) % 2),
    "hypot": lambda a, b: np.hypot(a, b),
    "copysign": lambda a, b: np.copysign(a, b[:1]),
    "maximum": lambda a, b: np.maximum(a, b),
    "minimum": lambda a: np.minimum(a, 1),
    "logical_and": lambda a, b: np.logical_and(a, b),
    "logical_not": lambda a: np.logical_not(a),
    "isclose": lambda a, b: np.isclose(a, b, atol=1),
    "where": lambda a, b: np.where(a > 2, b, 0.5),
    "where_both": lambda a, b: np.where(a > b, a, b),
    "clip": lambda a: np.clip(a, -1, 2.5),
    "clip_above": lambda a: np.clip(a, a_min=None, a_max=1),
    "ravel": lambda a: np.ravel(a),
    "reshape": lambda a: np.reshape(a, (1, -1, a.shape[0])),
    "reshape_f": lambda a: a.reshape(a.shape[-1], -1, order="F"),
    "expand_squeeze": lambda a: np.squeeze(np.expand_dims(a, (0, 2)), 0),
    "flip": lambda a: np.flip(a, 0),
    "moveaxis": lambda a: np.moveaxis(a, 0, -1),
    "broadcast_to": lambda a: np.broadcast_to(a[..., :1], (2, *a.shape)),
    "concat_first": lambda a, b: np.concatenate([a, b, a[:1]]),
    "concat_last": lambda a, b: np.concatenate([a, b], axis=-1),
    "concat_fills": lambda a, b: np.concatenate([a, b + 1, np.ones(a.shape, np.float32)]),
    "concat_flat": lambda a, b: np.concatenate([a, b], axis=None),
    "stack": lambda a, b: np.stack([a, b], 1),
    "vstack": lambda a, b: np.vstack([a, b]),
    "hstack": lambda a, b: np.hstack([a, b]),
    "roll": lambda a: np.roll(a, -2, -1),
    "roll_flat": lambda a: np.roll(a, 9),
    "repeat": lambda a: np.repeat(a, np.arange(len(a)) % 3, 0),
    "tile": lambda a: np.tile(a, (2, 1, 2)),
    "pad": lambda a: [np.pad(a, 1), np.pad(a, (0, 2), constant_values=2)],
    "diff": lambda a: np.diff(a, 2),
    "kron": lambda a, b: np.kron(a, b),
    "kron_dense": lambda a: np.kron(np.array([[1, 2]], np.int8), a),
    "full_like": lambda a: np.full_like(a, 3),
}
ANY = {
    "mean": lambda a: [np.mean(a), np.mean(a, 0), a.mean(axis=-1, keepdims=True)],
    "var": lambda a: [np.var(a), np.var(a, 0, ddof=1), a.std(axis=-1), np.std(a, keepdims=True)],
    "extremes": lambda a: [np.max(a), np.amin(a, 0), a.max(axis=-1), np.maximum.reduce(a)],
    "arg": lambda a: [np.argmax(a), np.argmin(a, 0), a.argmax(axis=-1, keepdims=True)],
    "prod": lambda a: np.prod(a, -1),
    "truth": lambda a: [np.any(a > 3, 0), np.all(a, -1), np.count_nonzero(a, 0)],
    "cumulative": lambda a: [np.cumsum(a), np.cumprod(a, 0),
                             np.cumulative_sum(a, axis=-1, include_initial=True)],
    "take": lambda a: [np.take(a, [2, 0, -1, 2], -1), np.take(a, [[1, -2]]), a.take(1, 0)],
    "take_along_axis": lambda a: np.take_along_axis(a, np.ones(a.shape, int)[..., :2], -1),
    "nonzero": lambda a: [*np.nonzero(a), *np.where(a > 1)],
    "unique": lambda a: np.unique(a),
    "isin": lambda a: np.isin(a, [0, 3]),
    "dot": lambda a, b: [np.dot(a, np.ones(a.shape[-1])), np.vecdot(a, b)],
    "equal": lambda a, b: [np.array_equal(a, a), np.array_equal(a, b), np.allclose(a, a + 1e-9)],
}
MATRIX = {
    "triangles": lambda a: [np.tril(a), np.triu(a, 1), np.tril(a, -2), np.triu(a, -99)],
    "diagonal": lambda a: [np.diagonal(a), a.diagonal(2), np.diagonal(a, -1, -1, 0), a.diagonal(9)],
    "trace": lambda a: np.trace(a, 1),
    "swapaxes": lambda a: [np.swapaxes(a, 0, 1), a.mT],
}
SKIPPING = ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "nancumsum"]
# fmt: on


@pytest.mark.parametrize("name", SPARSE)
def test_sparse_stays_sparse(name):
    for pairs in cases():
        is_scaled = name == "kron_dense" and pairs[0][1].fill != 0
        check(SPARSE[name], pairs, stays_sparse=not is_scaled)


@pytest.mark.parametrize("name", [*ANY, *MATRIX])
def test_values(name):
    for pairs in cases(2 if name in MATRIX else 1):
        check((ANY | MATRIX)[name], pairs)


@pytest.mark.parametrize("dtype", [np.bool, np.int8, np.uint32, np.float32, np.complex64])
def test_other_types(dtype):
    names = ["where_both", "maximum", "clip", "extremes", "arg", "truth"] * (dtype != np.complex64)
    names += ["reshape", "concat_first", "concat_last", "kron", "mean", "prod", "cumulative"]
    pairs = [random_pair((5, 6), "csr", 0, seed, np.int64) for seed in (0, 1)]
    pairs = [(array.astype(dtype), tensor.astype(dtype)) for array, tensor in pairs]
    for name in [*names, "take", "triangles", "diagonal"]:
        check((SPARSE | ANY | MATRIX)[name], pairs)
    np.testing.assert_allclose(pairs[0][1].var(0), pairs[0][0].var(0), 1e-5, strict=True)


@pytest.mark.parametrize("name", SKIPPING)
@pytest.mark.parametrize("fill", [0, np.nan])
def test_nan_is_skipped(name, fill):
    array = random_pair((5, 6), "csr", fill, 0, np.float64)[0]
    array[1] = array[3, 2] = np.nan
    for axis in (None, 0, 1):
        check(lambda a: getattr(np, name)(a, axis=axis), [(array, stored(array, "csr", fill))])  # noqa: B023


@pytest.mark.parametrize("name", [*SPARSE, *ANY, *MATRIX])
def test_numpy_gives_arrays_for_dense_tensors(name):
    pairs = [(own, fb.tensor(own)) for own in (whole(5, 6, seed=seed) for seed in (0, 1))]
    check((SPARSE | ANY | MATRIX)[name], pairs)
    for function in (np.mean, np.cumsum, np.argmax, np.repeat, np.take):
        assert type(function(pairs[0][1], 1)) in (np.ndarray, np.float64)


def random_key(rng, shape):
    """Of every kind of item. Its index arrays broadcast, unless it has a mask."""
    key = []
    for size in shape[: rng.integers(1, len(shape) + 1)]:
        key.append(
            [
                slice(None),
                slice(rng.integers(-size, size), None, rng.choice([1, 2, -1])),
                int(rng.integers(-size, size)),
                rng.integers(-size, size, [(3,), (2, 1), (1,), (2, 3)][rng.integers(4)]),
                rng.integers(0, size, 3).tolist(),
                rng.permutation(size) < rng.choice([0, 3, 3, 3]),
            ][rng.integers(6)]
        )
    key.insert(rng.integers(len(key) + 1), None) if rng.random() < 0.2 else None
    return (*key, ...) if rng.random() < 0.2 else tuple(key)


@pytest.mark.parametrize("assigns", [False, True])
def test_random_keys(assigns):
    rng = np.random.default_rng(assigns)
    for (array, tensor), _ in cases():
        for _ in range(12):
            key = random_key(rng, array.shape)
            try:
                expected = array[key]
            except IndexError:
                with refused("do not broadcast", IndexError):
                    tensor[key]
                continue
            if assigns:
                values = [tensor.fill, 7, whole(*expected.shape[-1:], density=0.5)][rng.integers(3)]
                array[key] = tensor[key] = values
            actual, wanted = (tensor, array) if assigns else (tensor[key], expected)
            np.testing.assert_array_equal(as_arrays(actual), wanted, f"{tensor} {key}", strict=True)


def test_a_mask_of_every_axis_selects_and_assigns():
    for (array, tensor), _ in cases():
        np.testing.assert_array_equal(tensor[tensor > 2], array[array > 2])
        tensor[tensor < 0] = array[array < 0] = 9
        np.testing.assert_array_equal(tensor.to_numpy(), array)


def test_a_reduction_to_a_vector_is_dense():
    tensor = random_pair((5, 6), "dcsr", 0, 0, np.float64)[1]
    for name in ("sum", "mean", "var", "max", "argmin", "any", "count_nonzero"):
        assert {getattr(xp, name)(tensor, axis=axis).format for axis in (0, 1)} == {"d"}


def test_huge_shapes_cost_only_their_entries():
    side = 10**9
    A = fb.from_coo([[5, side - 1], [7, 0]], [2.0, -3.0], (side, side), "dcsr")
    assert np.concatenate([A, A], 1)[side - 1, side] == -3
    assert A.reshape(-1)[5 * side + 7] == 2
    assert (np.argmax(A), np.max(A), np.count_nonzero(A)) == (5 * side + 7, 2, 2)
    assert (np.tril(A).nnz, np.floor(A).nnz, A[[5, 6]].nnz) == (1, 2, 1)
    for densify in (A.toarray, lambda: xp.sort(A), lambda: np.cumsum(A, 0)):
        with refused(r"\d", MemoryError):
            densify()


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda A: A[[0, 5]], IndexError, "index 5 is outside axis 0, of size 5"),
        (lambda A: A[np.ones(4, bool)], IndexError, r"mask of the shape \(4,\)"),
        (lambda A: A[[0.5]], IndexError, "holds integers"),
        (lambda A: A.reshape(4, -1), ValueError, r"\(5, 6\) cannot become \(4, -1\)"),
        (lambda A: np.concatenate([A, A.T]), ValueError, "differ in more than axis 0"),
        (lambda A: A[:0].max(0), ValueError, "nothing along"),
        (lambda A: A.__setitem__(0, [1, 2]), ValueError, "broadcast"),
        (lambda A: A.__setitem__((0, 0), 1j), TypeError, "imaginary"),
        (lambda A: A.astype("int8").__setitem__((0, 0), 300), ValueError, "not a value of int8"),
        (lambda A: np.sort(A), TypeError, "to_numpy"),
    ],
)
def test_refusals(call, kind, cause):
    with refused(cause, kind):
        call(random_pair((5, 6), "csr", 0, 0, np.float64)[1])


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("axis", [0, 1])
def test_large_compressed_matrices_are_joined_in_their_format(format, axis, threads):
    parts = [sp.random_array((900, 900), density=0.1, format=format, rng=n) for n in range(3)]
    parts[1].indices = parts[1].indices.astype(np.int64)
    parts[1].indptr = parts[1].indptr.astype(np.int64)
    parts.insert(1, parts[0][:, :0] if axis else parts[0][:0])
    joined = np.concatenate([fb.tensor(own) for own in parts], axis).to_scipy()
    assert joined.format == format
    assert joined.has_canonical_format
    assert (joined != (sp.hstack if axis else sp.vstack)(parts)).nnz == 0
