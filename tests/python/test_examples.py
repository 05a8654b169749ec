"""Each example checks its own answer, and then prints something."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).resolve().parents[2] / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, capsys, request):
    if "FIBRIL_DATA" in path.read_text():
        request.getfixturevalue("data_folder")
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out
