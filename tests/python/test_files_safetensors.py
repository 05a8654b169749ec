"""safetensors, against the format's own library."""

import json
import struct

import ml_dtypes
import numpy as np
import pytest
from checks import assert_equal, refused, sparse, whole

import fibril as fb

library = pytest.importorskip("safetensors.numpy")

TYPES = [
    "?",
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
    ml_dtypes.bfloat16,
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.safetensors"


def pack(dtype="F32", shape=(2,), offsets=(0, 8), data=bytes(8)):
    header = json.dumps({"w": {"dtype": dtype, "shape": shape, "data_offsets": offsets}}).encode()
    return struct.pack("<Q", len(header)) + header + data


def test_every_type_and_shape_goes_both_ways(tmp_path, path):
    arrays = {
        f"{np.dtype(dtype).name}.{len(shape)}": np.asarray(whole(*shape) % 3).astype(dtype)
        for dtype in TYPES
        for shape in [(), (5,), (0, 2), (3, 1, 3)]
    }
    library.save_file(arrays, path, {"format": "pt"})
    for name, array in arrays.items():
        tensor = fb.read(f"{path}:{name}")
        fb.write(tmp_path / "b.safetensors", tensor)
        for back in (tensor.to_numpy(), library.load_file(tmp_path / "b.safetensors")["tensor"]):
            assert (back.dtype, back.shape) == (array.dtype, array.shape)
            assert back.tobytes() == array.tobytes()


def test_names(path):
    library.save_file({"a:b": np.ones(2), "größe": np.zeros(3)}, path, {"note": "x"})
    assert_equal(fb.read(f"{path}:a:b"), [1, 1])
    assert_equal(fb.read(f"{path}:größe"), [0, 0, 0])
    with refused("choose one of its tensors .* there are a:b, größe$"):
        fb.read(path)
    with refused("no tensor named '__metadata__'"):
        fb.read(f"{path}:__metadata__")


def test_a_sparse_tensor_is_written_dense(path):
    fb.write(path, sparse([[1.0, 9], [9, 2]], "csc", fill=9))
    assert_equal(fb.read(path), [[1, 9], [9, 2]])
    with refused("no complex128", TypeError):
        fb.write(path, np.ones(2, complex))


@pytest.mark.parametrize(
    ("name", "dtype"), [("F8_E4M3", ml_dtypes.float8_e4m3fn), ("F8_E5M2", ml_dtypes.float8_e5m2)]
)
def test_every_8_bit_float_widens_exactly(path, name, dtype):
    bits = np.arange(256, dtype=np.uint8)
    path.write_bytes(pack(name, [256], [0, 256], bits.tobytes()))
    tensor = fb.read(path)
    assert tensor.dtype == np.float16
    assert_equal(tensor, bits.view(dtype).astype(np.float32))
    assert np.signbit(tensor.to_numpy()[128])


def save_model(path, arrays):
    names = {"float8_e4m3fn": "F8_E4M3", "float8_e8m0fnu": "F8_E8M0", "float32": "F32"}
    names |= {"bfloat16": "BF16", "uint8": "U8"}
    header, data = {}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {
            "dtype": names[array.dtype.name],
            "shape": array.shape,
            "data_offsets": offsets,
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.mark.parametrize(
    ("name", "shape", "grid", "block", "dtype"),
    [
        ("weight_scale", (5, 6), (), (5, 6), np.float32),
        ("scale_weight", (5, 6), (1,), (5, 6), np.float32),
        ("weight_scale", (5, 6), (5, 1), (1, 6), ml_dtypes.bfloat16),
        ("weight_scale", (6, 6), (6,), (1, 6), np.float32),
        ("weight_scale_inv", (192, 300), (2, 3), (128, 128), np.float32),
        ("weight_scale_inv", (2, 130, 256), (2, 2, 2), (1, 128, 128), np.float32),
        ("scale", (3, 64), (3, 2), (1, 32), ml_dtypes.float8_e8m0fnu),
    ],
)
def test_8_bit_floats_come_with_their_scale(path, name, shape, grid, block, dtype):
    weight = whole(*shape).astype(ml_dtypes.float8_e4m3fn)
    scale = np.asarray(np.random.default_rng(0).uniform(1e-9, 1e-6, grid)).astype(dtype)
    save_model(path, {"up.weight": weight, f"up.{name}": scale, "up.input_scale": np.float32(9)})
    factors = scale.astype("f4").reshape(grid + (1,) * (len(shape) - len(grid)))
    factors = np.kron(factors, np.ones(block, "f4"))[tuple(map(slice, shape))]
    back = fb.read(f"{path}:up.weight").to_numpy()
    np.testing.assert_array_equal(back, weight.astype("f4") * factors, strict=True)


def test_a_scale_that_cannot_be_applied(tmp_path, path):
    weight = np.ones((5, 6), ml_dtypes.float8_e4m3fn)
    for scale in (np.ones((2, 2), "f4"), np.ones(6, "f4"), np.ones((5, 1), "u1")):
        save_model(path, {"w": weight, "w_scale": scale})
        with refused("the scale 'w_scale' is .* no float for each row or block of 5 x 6"):
            fb.read(f"{path}:w")
    save_model(path, {"w._data": weight, "w._scale": np.float32(2)})
    with pytest.warns(fb.Notice, match="if 'w._scale' is its scale"):
        fb.read(f"{path}:w._data")
    shard = tmp_path / "model-1-of-2.safetensors"
    save_model(shard, {"a.weight": weight, "a.weight_scale": np.float32(2), "b.weight": weight})
    with refused("'b.weight' has no scale in this shard"):
        fb.read(f"{shard}:b.weight")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (pack()[:-1], "promises 8 bytes of data or more, and 7 follow"),
        (pack()[:20], "ends within its header"),
        (pack(shape=[2**40, 2**40]), "values of F32, and gives them 8 bytes"),
        (pack(shape=[2**58], offsets=[0, 2**60]), f"promises {2**60} bytes"),
        (pack(shape=[-2]), "'shape' is not a list"),
        (pack(shape=[1] * 65), "'shape' is not a list of up to 64"),
        (pack(offsets=[8, 0]), "not a start and an end"),
        (pack(dtype=4), "'dtype' is not a string"),
        (struct.pack("<Q", 2) + b"{]", "not a JSON object"),
        (struct.pack("<Q", 2) + b"{}", "holds no tensors"),
        (b"version https://git-lfs", "not a safetensors file"),
    ],
    ids=range(11),
)
def test_faults(path, contents, words):
    path.write_bytes(contents)
    with refused(f"a.safetensors: .*{words}"):
        fb.read(path)


def test_an_unknown_type_is_named(path):
    path.write_bytes(pack("F4", [16]))
    with refused("a.safetensors: cannot read items of type 'F4'", TypeError):
        fb.read(path)
