"""`fibril run --target onyx`, saved bitstreams, `fibril chip` and `fibril explore --sweep`."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

SPMSPM = "X(i,j) = B(i,k) * C(k,j)"
OPERANDS = ["B=random:40x20:0.2", "C=random:20x25:0.2", "--dtype", "B=int16", "--dtype", "C=int16"]
ONYX = ["run", SPMSPM, *OPERANDS, "--target", "onyx"]
EXPLORE = ["explore", SPMSPM, *OPERANDS, "--order", "ijk"]


def on_cpu(cli, *flags):
    cli("run", SPMSPM, *OPERANDS, *flags, "-o", "expected.npy")
    return np.load("expected.npy")


def test_a_run_gives_the_values_of_the_cpu_and_estimates(cli):
    text = cli(*ONYX, "-o", "X.npy")
    assert_array_equal(np.load("X.npy"), on_cpu(cli))
    assert "of 384 PE" in text
    for figure in ("time", "energy", "energy-delay product", "area"):
        assert f"estimated {figure} " in text


def test_the_page_has_the_numbers_of_the_json(cli):
    figures = cli.json(*ONYX, "--report", "run.html")
    page = Path("run.html").read_text()
    estimates = figures["estimates"]
    assert f"{estimates['energy_delay']:.3g} pJ" in page
    for part, seconds in estimates["time_breakdown"].items():
        row = next(line for line in page.splitlines() if f"<td>{part}</td>" in line)
        assert f"<td>{100 * seconds / estimates['seconds']:.1f}%</td>" in row
    assert page.count('<g class="tile">') == len(figures["stages"][0]["floor_plan"]["tiles"])
    assert figures["seconds"]["compile"] == figures["compile_seconds"] > 0


def test_notices_go_to_standard_error(cli):
    done = cli.finish("run", "y(i) = 2 * x(i)", "x=random:5", "--target", "onyx", "--json")
    (notice,) = json.loads(done.stdout)["notices"]
    assert "BFloat16" in notice
    assert done.stderr == f"notice: {notice}\n"


@pytest.mark.parametrize("form", ["dense", "s"])
@pytest.mark.parametrize(
    ("program", "values", "words"),
    [
        ("y = x(i)", np.int16([30000, 30000]), "it is 60000"),
        ("y(i) = 1 / x(i)", np.float32([1, 0]), "a divisor is 0"),
    ],
)
def test_a_fault_fails_and_writes_nothing(cli, program, values, words, form):
    np.save("x.npy", values)
    Path("y.npy").write_text("old")
    files = ["-o", "y.npy", "--report", "run.html", "--save-bitstream", "y.bit"]
    operand = ["x=x.npy", "--format", f"x={form}", "--target", "onyx"]
    assert words in cli.error("run", program, *operand, *files)
    assert words in cli.error("explore", program, *operand)
    assert Path("y.npy").read_text() == "old"
    assert not Path("run.html").exists()
    assert not Path("y.bit").exists()


def test_a_saved_bitstream_runs_on_new_operands(cli):
    cli(*ONYX, "--set", "array.tracks=4", "--save-bitstream", "X.bit")
    again = ["run", "--bitstream", "X.bit", *OPERANDS, "--seed", "7", "-o", "X.npy"]
    cli(*again, "--set", "array.tracks=4")
    assert_array_equal(np.load("X.npy"), on_cpu(cli, "--seed", "7"))
    assert "X.bit" in cli.error(*again)
    Path("X.bit").write_bytes(Path("X.bit").read_bytes()[:-9])
    assert "X.bit" in cli.error(*again, "--set", "array.tracks=4")


def test_a_printed_chip_can_be_edited_and_used(cli):
    chip = json.loads(cli("chip", "--set", "array.tracks=4", "--set", "name=narrow"))
    chip["array"]["rows"] = 12
    Path("chip.json").write_text(json.dumps(chip))
    assert cli.json("chip", "chip.json") == chip
    figures = cli.json("run", SPMSPM, *OPERANDS, "--chip", "chip.json")
    assert [figures["chip"][key] for key in ("name", "tracks", "rows")] == ["narrow", 4, 12]
    areas = cli.json("chip", "chip.json", "--area")["estimated_area_um2"]
    assert areas == figures["estimates"]["area_breakdown"]
    assert len(cli("chip", "--area").splitlines()) == len(areas) + 1


def test_a_sweep_keeps_its_refusals(cli):
    sweep = [*EXPLORE, "--sweep", "buffer.tiles=2,16", "--sweep", "array.tracks=4,5"]
    rows = cli.json(*sweep)["candidates"]
    assert [row["outcome"] for row in rows] == ["finished"] * 2 + ["refused"] * 2
    areas = {row["settings"]["array.tracks"]: row["estimates"]["area_um2"] for row in rows[:2]}
    assert areas[4] < areas[5]
    table = cli(*sweep)
    assert table.count("refused") == 2
    assert "energy-delay" in table.splitlines()[0]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", SPMSPM, *OPERANDS, "--target", "sam", "--chip", "onyx"], 2, "--chip is for"),
        (["run", SPMSPM, *OPERANDS, "--target", "cpu", "--save-bitstream", "X"], 2, "onyx, not"),
        ([*ONYX, "--fifo-depth", "4"], 2, "--set array.fifo_depth"),
        ([*ONYX, "--trace", "run.vcd"], 2, "--trace is for --target sam"),
        ([*ONYX, "--set", "array.tracks"], 2, "needs a parameter and a value"),
        ([*ONYX, "--set", "array.tracks=4", "--set", "array.tracks=3"], 2, "given twice"),
        ([*ONYX, "--set", "array.trakcs=4"], 1, "array.trakcs"),
        ([*ONYX, "--set", "array.tracks=many"], 1, "array.tracks"),
        ([*ONYX, "--chip", "absent.json"], 1, "absent.json"),
        ([*ONYX, "--save-bitstream", "absent/X.bit"], 1, "absent/X.bit"),
        (["run", "--bitstream", "absent.bit", *OPERANDS], 1, "absent.bit"),
        (["run", "--bitstream", "X.bit", *OPERANDS, "--order", "ijk"], 2, "--order"),
        ([*EXPLORE, "--sweep", "array.tracks=3,,4"], 2, "empty value"),
        ([*EXPLORE, "--sweep", "array.trakcs=3,4"], 1, "array.trakcs"),
    ],
)
def test_refusals(cli, words, status, message):
    assert message in cli.error(*words, status=status)
