"""What the chip cannot compute is an error, as streams and under a static schedule."""

import functools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import fibril as fb

pytestmark = pytest.mark.filterwarnings("ignore:.*rounded to BFloat16")

MATMUL = "y(i,j) = a(i,k) * b(k,j)"


@pytest.fixture(params=["streams", "static"])
def on_chip(request):
    """Streams take all operands as sparse, with every entry stored."""

    def stored(values):
        values = np.asarray(values)
        places = np.indices(values.shape).reshape(values.ndim, -1)
        return fb.from_coo(places, values.ravel(), values.shape, "s" * values.ndim)

    def run(program, fuse=None, **operands):
        if request.param == "streams":
            operands = {name: stored(values) for name, values in operands.items()}
            chip = fb.Chip()
        else:
            operands = {name: np.asarray(values) for name, values in operands.items()}
            chip = fb.Chip({"primitives.sparse": False})
        return fb.simulate(program, chip=chip, fuse=fuse, **operands)

    return run


def assert_as_on_cpu(run, program, **operands):
    expected = fb.compute(program, **operands).to_numpy()
    np.testing.assert_array_equal(run.output.to_numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("program", "a", "words"),
    [
        ("y = a(i)", np.int16([30000, 30000]), "y: it is 60000, which does not fit"),
        ("y = a(i)", np.int16([-1000] * 4000), "y: it is -4000000"),
        ("y = a(i)", np.int16([16384] * 4), "y: it is 65536"),
        ("y = a(i)", np.uint16([40000, 30000]), "it is 70000, .* 0 to 65535"),
        ("y = a(i) * a(i)", np.int16([-32768] * 4), "it is 4294967296"),
        ("y = a(i) * a(i) * a(i) * a(i) * a(i)", np.int16([16384]), "an integer on the way"),
        ("y(i) = a(i,j)", np.int16([[1, 2], [32767, 1]]), r"y\(1\): it is 32768"),
        ("y = int32(sum(i, a(i)))", np.int16([30000] * 3), "it is 90000"),
        ("y = sum(i, a(i)) >> 2", np.int16([30000, 30000]), "an integer on the way"),
        ("y = sum(i, a(i)) // 4", np.int16([1000] * 300), "an integer on the way"),
        ("y = sum(i, a(i)) > 0", np.int16([30000, 30000]), "an integer on the way"),
        ("y = abs(sum(i, a(i)))", np.int16([30000, 30000]), "an integer on the way"),
        ("y = max(sum(i, a(i)), 0) < 32768", np.int16([30000, 30000]), "an integer on the way"),
        ("y = where(sum(i, a(i)), 1, 2)", np.int16([16384] * 4), "an integer on the way"),
        ("y = sum(i, a(i)) / 2", np.int16([30000, 30000]), "an integer on the way"),
        ("y = sum(i, a(i)) / 2", np.int16([300] * 300), "does not fit"),
        ("y(i) = 1 / a(i)", [1.0, 0.0], r"y\(1\): a divisor is 0"),
        ("y(i) = 1 / a(i)", [1e38], "a divisor"),
        ("y = sum(i, 1 / a(i))", [1.0] * 4000 + [0.0], "a divisor is 0"),
        ("y(i) = min(1 / a(i), 5)", [0.0], "a divisor is 0"),
        ("y(i) = a(i) / 0", [1.0], "cannot divide by 0"),
        ("y(i) = log(a(i))", [2.0, -1.0], r"y\(1\): the argument of log"),
        ("y(i) = log(a(i))", [0.0], "the argument of log"),
        ("y(i) = exp(a(i))", [89.0], "the argument of exp"),
        ("y(i) = exp(a(i))", [1000.0], "the argument of exp"),
        ("y(i) = max(a(i), 1)", [np.nan], "cannot compare a NaN"),
        ("y(i) = a(i) * a(i)", [1e30], "beyond 3.4e38"),
        ("y = a(i)", [5e36] * 100, "beyond 3.4e38"),
        ("y(i) = a(i) + 1", [1e300], r"a holds 1e\+300, which does not fit"),
        ("y(i) = a(i) * 1e300", [1.0], r"the number 1e\+300 does not fit"),
    ],
)
def test_a_fault_is_an_error(on_chip, program, a, words):
    with pytest.raises(fb.Error, match=words):
        on_chip(program, a=a)


@pytest.mark.parametrize(
    ("program", "a"),
    [
        ("y = a(i)", np.int16([30000, 30000, -32768, -1])),
        ("y = a(i)", np.int16([30000] * 2000 + [-30000] * 2000 + [-7])),
        ("y = a(i)", np.uint16([40000, 25535])),
        ("y = sum(i, a(i)) >> 1", np.uint16([40000, 25535])),
        ("y = 5 - sum(i, a(i))", np.uint16([400, 255])),
        ("y = sum(i, a(i) + a(i))", np.int16([30000, 1])),
        ("y = sum(i, uint16(a(i)))", np.int16([-3, -4])),
        ("y = int16(sum(i, a(i)))", np.int16([30000] * 500)),
        ("y = uint8(sum(i, a(i)))", np.int16([30001] * 500)),
        ("y = int8(sum(i, a(i)) - 1) >> 1", np.int8([101] * 7)),
        ("t = a(i); y = int16(t + 1)", np.int16([30000] * 500)),
        ("t = a(i); y = t - t + 3", np.int16([30000] * 500)),
        ("t(i) = a(i,j); y(i) = t(i) - 3 * int16(t(i))", np.int16([[-3, -4], [700, 9]])),
        ("y(i) = where(a(i) != 0, 1 / a(i), 7)", np.float32([0, 4, 0.5])),
        ("y(i) = a(i) + 1", np.float32([np.inf, -np.inf, np.nan])),
        ("y(i) = exp(a(i))", np.float32([np.finfo("f4").min, -np.inf, 0])),
    ],
)
@pytest.mark.parametrize("fuse", [None, False])
def test_what_the_program_wraps_or_discards_is_no_fault(on_chip, program, a, fuse):
    assert_as_on_cpu(on_chip(program, fuse, a=a), program, a=a)


def test_a_difference_of_the_least_product_is_followed(on_chip):
    program = "y(i) = sum(j, a(i,j)) - 2 * b(i)"
    b = np.int16([-16384])
    assert_as_on_cpu(on_chip(program, a=np.int16([[-1, -1]]), b=b), program, a=[[-1, -1]], b=b)
    with pytest.raises(fb.Error, match="it is 32770"):
        on_chip(program, a=np.int16([[1, 1]]), b=b)


def test_a_long_float_sum_in_one_reducer_is_an_error():
    program, a = "y = sum(i, a(i)) + 1", fb.tensor(np.ones(1023), "s")
    with pytest.raises(fb.Error, match="adds over 256 floats"):
        fb.simulate(program, target="onyx", fuse=True, a=a)
    assert fb.simulate(program, target="onyx", a=a).output.to_numpy() == 1024


def test_a_saved_bitstream_checks_each_run(on_chip):
    a, b = np.random.default_rng(0).integers(-20, 21, (2, 40, 40), np.int16)
    run = on_chip(MATMUL, a=a, b=b)
    chip = fb.Chip({"primitives.sparse": not run.stages[0].floor_plan.is_static})
    rerun = functools.partial(fb.simulate_bitstream, run.bitstream, chip=chip)
    assert_as_on_cpu(rerun(a=3 * b, b=a), MATMUL, a=3 * b, b=a)
    a[5] = b[:, 7] = 30
    with pytest.raises(fb.Error, match=r"y\(5,7\): it is 36000"):
        rerun(a=a, b=b)


def test_bitstreams_of_version_1_report_faults():
    # y(i) = a(i) * a(i) as streams of int64, and y(i) = 1 / a(i+1) under a static schedule
    square, inverse = (
        Path(__file__).with_name(f"{n}_version_1.bit") for n in ("square", "inverse")
    )
    assert fb.simulate_bitstream(square, a=np.array([-3, 9])).output.to_numpy().tolist() == [9, 81]
    with pytest.raises(fb.Error, match=r"y\(1\): an integer on the way"):
        fb.simulate_bitstream(square, a=np.array([-3, 256]))
    output = fb.simulate_bitstream(inverse, a=np.float32([0, 2, 4])).output
    assert output.to_numpy().tolist() == [0.5, 0.25]
    with pytest.raises(fb.Error, match=r"y\(1\): a divisor is 0"):
        fb.simulate_bitstream(inverse, a=np.float32([1, 2, 0]))


def test_explore_fails_where_every_choice_has_a_fault():
    a = np.full((4, 4), 200, np.int16)
    for form in ("dense", "csr"):
        with pytest.raises(fb.Error, match="it is 160000"):
            fb.explore(MATMUL, target="onyx", a=fb.tensor(a, form), b=a)


@pytest.mark.parametrize(
    ("name", "exact", "low", "high"),
    [
        ("exp", np.exp, -87, 88.5),
        ("log", np.log, 0.5, 2),
        ("sigmoid", lambda a: 1 / (1 + np.exp(-a)), -87, 90),
    ],
)
def test_functions_are_accurate(on_chip, name, exact, low, high):
    a = np.linspace(low, high, 400).astype(ml_dtypes.bfloat16).astype(float)
    output = on_chip(f"y(i) = {name}(a(i))", a=a).output.to_numpy()
    np.testing.assert_allclose(output, exact(a), rtol=0.012)
