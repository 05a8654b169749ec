"""What users stored with a release opens whole."""

import pickle

import numpy as np
import pytest
from samples import CHANGES, HERE, LAYOUTS, filled_in, programs

import fibril as fb


def assert_whole(tensor, name):
    format, dtype, fill, shape = LAYOUTS[name]
    assert (tensor.format, tensor.dtype.name, tensor.shape) == (format, dtype, shape)
    assert tensor.fill == fill
    np.testing.assert_array_equal(tensor.to_numpy(), filled_in(name))


@pytest.mark.parametrize("name", LAYOUTS)
def test_npz_of_layout_1(name):
    assert_whole(fb.read(HERE / f"{name}.npz"), name)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickled_tensors(protocol):
    loaded = pickle.loads((HERE / f"tensors_protocol_{protocol}.pickle").read_bytes())
    assert loaded.keys() == LAYOUTS.keys()
    for name, tensor in loaded.items():
        assert_whole(tensor, name)


def test_chip_file_of_version_1():
    for chip in fb.Chip.read(HERE / "chip.json"), pickle.loads((HERE / "chip.pickle").read_bytes()):
        assert {name: chip[name] for name in CHANGES} == CHANGES
        assert (chip["array.rows"], chip["mem.bytes"]) == (16, 4096)


@pytest.mark.parametrize("name", programs())
def test_bitstream_of_version_1(name):
    _, operands, options, expected = programs()[name]
    chip = HERE / "chip.json" if options else None
    output = fb.simulate_bitstream(HERE / f"{name}.bit", chip=chip, **operands).output
    np.testing.assert_array_equal(output.astype("float64").to_numpy(), expected)
