"""Integer sums, `index` and `size` do not wrap, against Python's own integers."""

import numpy as np
import pytest
from checks import assert_equal, refused, sparse

import fibril as fb
import fibril.dask as fd
from fibril import scan

NARROW = ["int8", "uint8", "int16", "uint16", "int32", "uint32"]


def on_dask(program, **operands):
    split = {
        name: fd.split(own, -(-len(own) // 3)) if isinstance(own, np.ndarray) else own
        for name, own in operands.items()
    }
    return fd.compute(program, **split).compute(scheduler="synchronous")


def on_sparse(program, **operands):
    return fb.compute(
        program,
        **{
            name: sparse(own) if isinstance(own, np.ndarray) else own
            for name, own in operands.items()
        },
    )


@pytest.fixture(params=[fb.compute, fb.interpret, on_sparse, on_dask])
def run(request):
    return request.param


def extreme(dtype, *shape, seed=0):
    info = np.iinfo(dtype)
    choices = np.array([info.min, info.max, info.max, info.max - 1, 0], dtype)
    return np.random.default_rng(seed).choice(choices, shape)


def assert_typed(result, expected, dtype):
    assert result.dtype == dtype
    assert_equal(result, expected)


@pytest.mark.parametrize("dtype", NARROW)
def test_sums_and_their_kin_are_int64(run, dtype):
    x = extreme(dtype, 30, 40)
    wide = x.astype(np.int64)
    assert_typed(run("s = I(y,x)", I=x), wide.sum(), np.int64)
    assert_typed(run("s(x) = 3 * I(y,x) * (I(y,x) > 0)", I=x), 3 * wide.clip(0).sum(0), np.int64)
    assert_typed(run("s(y,x) = cumsum(y, I(y,x))", I=x), wide.cumsum(0), np.int64)
    assert_typed(run("s = sum(y, x, I(y,x)**2)", I=x), (wide**2).sum(), np.int64)
    assert_typed(run("s = sum(y, x, I(y,x)**2 * I(y,x))", I=x), (wide**3).sum(), np.int64)
    small = np.full(12, 7, dtype)
    assert_typed(run("p = prod(i, x(i))", x=small), 7**12, np.int64)
    assert_typed(run("p(i) = cumprod(i, x(i))", x=small), 7 ** np.arange(1, 13), np.int64)


@pytest.mark.parametrize("dtype", NARROW)
def test_other_interfaces(dtype):
    x = extreme(dtype, 5000)
    running = x.cumsum(dtype=np.int64)
    assert_typed(fb.einsum("i->", x), running[-1], np.int64)
    assert_typed(scan.cumsum(x), running, np.int64)
    assert_typed(scan.matmul_scan(x)[0], running, np.int64)
    assert_typed(scan.cumsum(x, dtype=dtype), running.astype(dtype), dtype)
    assert_typed(scan.cumsum(x, out=x), running.astype(dtype), dtype)


def test_out_takes_a_sum_that_fits_and_no_other():
    x, out = np.full((2, 100), 600, np.uint16), np.zeros(2, np.uint16)
    fb.compute("s(i) = x(i,j)", x=x, out=out)
    assert out.tolist() == [60_000] * 2
    with refused("s holds 120000, which does not fit in out's uint16"):
        fb.compute("s(i) = x(i,j)", x=2 * x, out=out)
    assert out.tolist() == [60_000] * 2


def test_uint64_stays(run):
    x = np.array([2**63, 5, 2**62, 0], np.uint64)
    assert_typed(run("s = x(i)", x=x), x.sum(), np.uint64)


def test_the_mean_of_a_photo():
    photo = np.broadcast_to(np.uint8(200), (3000, 4000))
    assert fb.compute("m = sum(y, x, I(y,x)) / (size(I,0) * size(I,1))", I=photo).item() == 200


@pytest.mark.parametrize("dtype", NARROW)
def test_a_named_type_wraps(run, dtype):
    x = extreme(dtype, 30, 40)
    total = x.sum(1, np.int64)
    assert_typed(run(f"s(i) = sum(j, {dtype}(x(i,j)))", x=x), total.astype(dtype), dtype)
    assert_typed(run("s(i) = x(i,j)", x=x, dtype=dtype), total.astype(dtype), dtype)
    around = run("s(i) = int16(sum(j, x(i,j) * 70000) - index(i))", x=x)
    assert_typed(around, (total * 70000 - np.arange(30)).astype(np.int16), np.int16)


def test_a_cast_around_a_sum_narrows_its_lanes():
    x = extreme("int16", 300, 400)
    loops = fb.compile("s(i) = int16(sum(j, x(i,j) * x(i,j)))", x=x)
    assert "int16x" in loops.explain("loops")
    assert "int64x" not in loops.explain("loops")


@pytest.mark.parametrize("types", [("uint8", "uint8"), ("int8", "uint8"), ("int8", "int8")])
@pytest.mark.parametrize("depth", [33_025, 33_026, 140_000, 1_200_001])
def test_products_of_bytes_are_exact_or_refused(types, depth, threads):
    rng = np.random.default_rng(depth)
    program = "C(i,k) = A(i,j) * B(j,k)"
    for largest in 3, 255:
        a = rng.integers(0, 2, (3, depth)).astype(types[0])
        a[0] = min(largest, np.iinfo(types[0]).max)
        b = np.full((depth, 18), min(largest, np.iinfo(types[1]).max), types[1])
        expected = np.outer(a.sum(1, np.int64), b[0].astype(np.int64))
        for A in a, sparse(a, "csr"):
            assert_equal(fb.compute("C(i,k) = int64(A(i,j)) * B(j,k)", A=A, B=b), expected)
            if expected.max() < 2**31:
                assert_typed(fb.compute(program, A=A, B=b), expected, np.int32)
            else:
                with refused("does not fit in int32; cast one factor to int64"):
                    fb.compute(program, A=A, B=b)
    assert "BRGEMM" in fb.compile(program, A=a, B=b).explain()


def test_bytes_under_several_sums(run):
    a, b = extreme("int8", 4, 5, 6), extreme("uint8", 4, 5, 6, seed=1)
    wide = a.astype(np.int64), b.astype(np.int64)
    assert_typed(run("s = a(i,j,k) * b(i,j,k)", a=a, b=b), np.vdot(*wide), np.int32)
    chain = np.einsum("ij,kj,k->i", wide[0][0], wide[1][0], wide[0][0, :, 0])
    result = run("y(i) = A(i,j) * B(k,j) * c(k)", A=a[0], B=b[0], c=a[0, :, 0])
    assert_typed(result, chain, np.int32)


def test_only_the_whole_total_of_bytes_must_fit(run):
    a = np.repeat(np.int8([127, -127]), 70_000)
    b = np.full(140_000, 255, np.uint8)
    assert_typed(run("s = a(i) * b(i)", a=a, b=b), 0, np.int32)
    with refused("does not fit in int32"):
        run("s = b(i) * b(i)", b=b)


def test_index_and_size_beside_narrow_types(run):
    image = np.arange(3 * 900).reshape(3, 900)
    d = np.full((3, 600), 200, np.uint8)
    shifted = run("o(y,x) = I(y, index(x) + d(y,x))", I=image, d=d)
    assert_equal(shifted, image[:, 200:800])
    assert_equal(run("o(y,x) = I(y, 4 * d(y,x) + 1)", I=image, d=d), image[:, [801] * 600])
    x = np.full(300, 100, np.uint8)
    assert_typed(run("y(i) = x(i) * size(x,0)", x=x), [30_000] * 300, np.int64)
    assert_equal(run("y(i) = max(x(i), index(i) - 5)", x=x), (np.arange(300) - 5).clip(100))
    assert_equal(run("y(i) = x(i) + 2 * where(x(i) > 0, 200, 0)", x=x), [500] * 300)


def test_index_and_size_beside_floats():
    x = np.ones(70_000, np.float16)
    assert_typed(fb.compute("y(i) = x(i) * index(i)", x=x), np.arange(70_000), np.float32)
    assert_typed(fb.compute("y(i) = x(i) / size(x,0)", x=x), np.float32(x) / 70_000, np.float32)
    assert fb.compute("y(i) = x(i) * index(i) / 2", x=np.float32(x)).dtype == np.float32


@pytest.mark.parametrize("weak", ["n * 2", "where(x(i) > 1, 1, n + n)", "where(x(i) > 1, 400, n)"])
def test_a_weak_number_must_fit_however_it_is_written(weak):
    with refused("400.* does not fit in uint8"):
        fb.compute(f"y(i) = min(x(i), {weak})", x=np.uint8([1, 250]), n=200)


def test_dtype_drops_no_imaginary_part():
    z = np.array([1 + 2j, 3j])
    for program in "y(i) = z(i)", "y(i:2) = 2j * index(i) + size(z,0)":
        with refused("would drop its imaginary part", TypeError):
            fb.compute(program, z=z, dtype="float64")
    assert_equal(fb.compute("y(i) = float64(z(i))", z=z), [1, 0])
