"""Programs that other compilers get wrong, in the combinations of the preset formats."""

import itertools
import json
import random

import numpy as np
import pytest
from checks import assert_equal, presets

import fibril as fb


@pytest.mark.parametrize("share", [60, pytest.param(None, marks=pytest.mark.full, id="all")])
def test_cases_in_preset_formats(data_folder, share):
    cases = json.loads((data_folder / "cases" / "expressions.json").read_text())
    assert cases
    for case in cases:
        arrays = {name: np.array(value, np.float64) for name, value in case["operands"].items()}
        choices = [presets(array.ndim) for array in arrays.values()]
        combinations = list(itertools.product([None, *presets(np.ndim(case["result"]))], *choices))
        random.Random(case["program"]).shuffle(combinations)
        for result_format, *formats in combinations[:share]:
            operands = {
                name: fb.tensor(arrays[name], format)
                for name, format in zip(arrays, formats, strict=True)
            }
            result = fb.compute(case["program"], format=result_format, **operands)
            assert_equal(result, case["result"], f"{case['program']} {formats} {result_format}")
