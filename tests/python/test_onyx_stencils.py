"""Random stencil programs on the chip, and what is reported of a static schedule."""

import contextlib
import json

import numpy as np
import pytest
import random_stencils

import fibril as fb

BOX = "t(y,x) = I(y,x) + I(y,x+1); b(y,x) = t(y,x) + t(y+1,x)"
IMAGE = np.arange(40 * 65, dtype=np.int16).reshape(40, 65)


def check(seed, chip):
    case = random_stencils.generate(seed)
    expected = fb.interpret(case.program, **case.operands).to_numpy()
    on_chip = fb.simulate(case.program, chip=chip, **case.operands).output
    for actual in (on_chip, fb.compute(case.program, **case.operands)):
        np.testing.assert_array_equal(actual.to_numpy(), expected, case.program, strict=True)


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_a_random_program(seed):
    check(seed, "onyx" if seed % 4 else "amber")


@pytest.mark.full
@pytest.mark.parametrize("seed", range(1020, 1220))
def test_more_random_programs(seed):
    check(seed, "onyx" if seed % 4 else "amber")


def test_a_random_program_with_true_totals_is_right_or_fails():
    right = 0
    cases = (random_stencils.generate(seed, wraps=False) for seed in range(2000, 2030))
    with_sums = [case for case in cases if "sum(" in case.program]
    for case in with_sums:
        expected = fb.compute(case.program, **case.operands).to_numpy()
        with contextlib.suppress(fb.Error):
            output = fb.simulate(case.program, target="onyx", **case.operands).output
            np.testing.assert_array_equal(output.to_numpy(), expected, case.program, strict=True)
            right += 1
    assert right > len(with_sums) / 2


def test_shrinking_keeps_only_what_fails():
    def takes_abs(case):
        try:
            fb.interpret(case.program, **case.operands)
        except fb.Error:
            return False
        return "abs(" in case.program

    cases = map(random_stencils.generate, range(100))
    case = next(each for each in cases if len(each.statements) > 3 and takes_abs(each))
    small = random_stencils.shrink(case, takes_abs)
    assert takes_abs(small)
    assert len(small.statements) == 1
    assert len(small.program) < 60


def test_a_static_stage_is_reported():
    run = fb.simulate(BOX, target="onyx", I=IMAGE)
    (stage,) = run.stages
    plan = stage.floor_plan
    assert plan.is_static
    assert (run.blocks, stage.bottleneck, stage.dot) == ([], None, "")
    assert plan.copies == np.prod(list(plan.unroll.values())) > 1
    assert 39 * 64 <= plan.stored_words <= plan.copies * plan.storing_cycles
    assert plan.storing_cycles < plan.running_cycles
    assert json.loads(run.to_json())["stages"][0]["floor_plan"]["unroll"] == plan.unroll
    for text in (run.bottleneck, run.to_html()):
        assert f"{plan.stored_words:,} words in {plan.storing_cycles:,} cycles" in text
    assert "Deepest queue" not in run.to_html()


def test_streams_are_not_static():
    run = fb.simulate("y(i) = 2 * x(i)", target="onyx", x=fb.tensor(IMAGE[0], format="s"))
    assert not run.stages[0].floor_plan.is_static


def test_exploring_a_static_schedule_tries_fusion_and_chips():
    found = fb.explore(BOX, sweep={"array.columns": [8, 32]}, I=IMAGE)
    assert found.tried == 6
    assert {each.outcome for each in found.candidates} == {"finished"}
    rows = {(each.order, each.stages, *each.settings.values()) for each in found.candidates}
    assert rows == {((), stages, columns) for stages in (1, 2) for columns in (8, 32)}
