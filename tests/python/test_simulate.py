"""`fb.simulate`, `fb.simulate_graph` and `fb.explore`: their options, results and reports."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from html.parser import HTMLParser
from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fibril as fb

SPMSPM = "X(i,j) = B(i,k) * C(k,j)"
CHAIN = "t(j) = C(j,k) * v(k); y(i) = B(i,j) * t(j)"
RNG = np.random.default_rng(0)
DENSE = [RNG.integers(1, 10, (20, 20)) * (RNG.random((20, 20)) < 0.15) for _ in range(2)]
B, C = (fb.tensor(matrix, format="ss") for matrix in DENSE)
V = np.arange(20)
PRODUCT = DENSE[0] @ DENSE[1]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def test_the_result():
    run = fb.simulate(SPMSPM, target="sam", order="ijk", fifo_depth=None, B=B, C=C)
    assert_array_equal(run.output.to_numpy(), PRODUCT)
    assert run.formats["C"] == "ss:1,0"
    (stage,) = run.stages
    assert (stage.order, stage.cycles) == (("i", "j", "k"), run.cycles)
    assert stage.bottleneck.busy == max(block.busy for block in run.blocks)
    assert stage.bottleneck.name in run.bottleneck
    for place, block in enumerate(run.blocks):
        assert block.busy + block.stalled <= run.cycles
        assert all(stream.source < place for stream in block.inputs)
    figures = json.loads(run.to_json())
    assert (figures["cycles"], figures["primitives"]) == (run.cycles, run.primitives)
    assert str(run.cycles) in repr(run)


@pytest.mark.parametrize("options", [{"fifo_depth": np.int32(2)}, {"skip": True}, {"locate": True}])
def test_options_keep_the_values(options):
    run = fb.simulate(SPMSPM, order="ijk", B=B, C=DENSE[1], **options)
    assert_array_equal(run.output.to_numpy(), PRODUCT)


def test_several_outputs_and_stages():
    run = fb.simulate(CHAIN, outputs=["y", "t"], fuse=False, B=B, C=C, v=V)
    y, t = run.output
    assert_array_equal(y.to_numpy(), PRODUCT @ V)
    assert_array_equal(t.to_numpy(), DENSE[1] @ V)
    assert run.cycles == sum(stage.cycles for stage in run.stages)
    assert run.to_dot().count("digraph") == len(run.stages) == 2
    assert isinstance(fb.simulate(CHAIN, outputs="t", B=B, C=C, v=V).output, fb.Tensor)


def test_a_keyword_that_names_an_input_is_that_operand(tmp_path):
    operands = {"skip": V, "target": V, "trace": V}
    run = fb.simulate("y(i) = skip(i) * target(i) * trace(i)", fuse=True, **operands)
    assert_array_equal(run.output.to_numpy(), V**3)
    (tmp_path / "y.gv").write_text(run.to_dot())
    assert_array_equal(fb.simulate_graph(tmp_path / "y.gv", **operands).output.to_numpy(), V**3)


def test_a_trace(tmp_path):
    fb.simulate(SPMSPM, trace=tmp_path / "run.vcd", B=B, C=C)
    assert "$enddefinitions" in (tmp_path / "run.vcd").read_text()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"target": "amber"}, ValueError, "amber"),
        ({"target": 3}, TypeError, "target"),
        ({"fifo_depth": 0}, ValueError, "depth"),
        ({"fifo_depth": 2.5}, TypeError, "fifo_depth"),
        ({"skip": "yes"}, TypeError, "skip"),
        ({"trace": 3}, TypeError, "path"),
        ({"depth": 2}, ValueError, "depth is neither"),
        ({"out": V}, ValueError, "out belongs"),
        ({"order": "ijz"}, ValueError, "order names z"),
        ({"C": "text"}, TypeError, "operand C"),
        ({"C": np.ones((3, 3))}, ValueError, "two sizes"),
    ],
)
@pytest.mark.parametrize("function", [fb.simulate, fb.explore])
def test_refusals(function, keywords, error, message):
    with pytest.raises(error, match=message) as caught:
        function(SPMSPM, **{"B": B, "C": C} | keywords)
    assert isinstance(caught.value, fb.Error)


def test_the_report_stands_alone_and_draws_every_block(tmp_path):
    run = fb.simulate(CHAIN, fuse=False, B=B, C=C, v=V)
    run.report(tmp_path / "run.html")
    page = Page((tmp_path / "run.html").read_text())
    assert run.bottleneck in page.text
    assert not page.all("script")
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.elements)
    boxes = page.all("g")
    assert len(boxes) == len(run.blocks)
    assert sum("bottleneck" in box["class"] for box in boxes) == len(run.stages)

    width, height = (float(page.all("rect")[0][side]) for side in ("width", "height"))
    centres = [np.array(re.findall(r"[\d.]+", box["transform"]), float) for box in boxes]
    for (a, one), (b, other) in combinations(zip(centres, run.blocks, strict=True), 2):
        assert one.stage != other.stage or (abs(a - b) >= (width, height)).any()

    with pytest.raises(OSError, match="absent"):
        run.report(tmp_path / "absent" / "run.html")


def test_hostile_names_stay_text(tmp_path):
    name = "</title><script>alert('&')</script>"
    graph = fb.simulate("y(i) = Zed(i)", Zed=fb.tensor(V, format="s")).to_dot()
    path = tmp_path / "<img src=x>.gv"
    path.write_text(graph.replace("Zed", name))
    run = fb.simulate_graph(path, **{name: V})
    page = Page(run.to_html())
    assert name in page.text
    assert not page.all("script") + page.all("img")
    assert name in json.loads(run.to_json())["formats"]
    assert "<" not in re.sub(r'"(\\.|[^"\\])*"', "", run.to_dot())
    path.write_text(run.to_dot())
    assert_array_equal(fb.simulate_graph(path, **{name: V}).output.to_numpy(), V)


def test_names_that_mean_something_to_graphviz(tmp_path):
    operands = {"node": V, "größe": V}
    program = 'edge(graph) = node(graph) * größe(graph)  # "]; <script> \\'
    run = fb.simulate(program, **operands)
    assert not Page(run.to_html()).all("script")
    assert "größe" in run.formats
    (tmp_path / "edge.gv").write_text(run.to_dot())
    assert_array_equal(fb.simulate_graph(tmp_path / "edge.gv", **operands).output.to_numpy(), V * V)


def test_explore_ranks_every_order():
    ranking = fb.explore(SPMSPM, B=B, C=C)
    assert ranking.complete
    assert {each.order for each in ranking} == set(permutations("ijk"))
    assert [each.cycles for each in ranking] == sorted(each.cycles for each in ranking)
    for each in ranking:
        assert fb.simulate(SPMSPM, order=each.order, fuse=each.fuse, B=B, C=C).cycles == each.cycles
    assert str(ranking).splitlines()[1].startswith("".join(ranking[0].order))


def test_explore_keeps_a_partial_order():
    orders = {"".join(each.order) for each in fb.explore(SPMSPM, order="ji", B=B, C=C)}
    assert orders == {"kji", "jki", "jik"}


def test_explore_tries_fusion_and_drops_repeats():
    ranking = fb.explore(CHAIN, B=B, C=C, v=V)
    assert {each.stages for each in ranking if each.outcome == "finished"} == {1, 2}
    assert len(ranking) < ranking.tried == 18
    assert all(each.note for each in ranking)


def test_explore_abandons_what_is_far_behind():
    size = 20_000
    diagonal = fb.from_coo([np.arange(size)] * 2, np.ones(size), (size, size), format="ss")
    ranking = fb.explore(SPMSPM, B=diagonal, C=diagonal)
    inner = next(each for each in ranking if each.order == ("i", "j", "k"))
    assert (ranking[0].outcome, inner.outcome) == ("finished", "abandoned")
    assert ranking[0].cycles < inner.cycles < size**2 / 10


def test_explore_says_when_it_stops_short():
    ranking = fb.explore("t = T(a,b,c,d,e,f)", T=np.ones((1,) * 6))
    assert not ranking.complete
    assert "There are more" in str(ranking)


@pytest.mark.parametrize("function", ["simulate", "explore"])
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(function):
    script = f"""
import signal, numpy as np, fibril as fb
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.ones(10**6)
try:
    fb.{function}("t = a(i) * b(j)", order="ij", fuse=True, fifo_depth=2, a=x, b=x)
except KeyboardInterrupt:
    print("stopped")
"""
    screen, terminal = pty.openpty()
    child = subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=terminal, text=True
    )
    os.close(terminal)
    try:
        assert b"million cycles" in os.read(screen, 1000)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30)[0] == "stopped\n"
    finally:
        child.kill()
        os.close(screen)


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_sums_of_words_are_wide_and_take_no_more_blocks(dtype, tmp_path):
    program = "y(i) = sum(j, (a(i,j) + b(j)) * b(j))"
    a, b = np.full((3, 5), 30000, dtype), np.full(5, 20000, dtype)
    run = fb.simulate(program, a=a, b=b)
    np.testing.assert_array_equal(run.output, (a + b).astype("i8") @ b, strict=True)
    assert run.cycles == fb.simulate(program, a=a * 1.0, b=b * 1.0).cycles
    (tmp_path / "y.gv").write_text(run.to_dot())
    again = fb.simulate_graph(tmp_path / "y.gv", a=a, b=b)
    np.testing.assert_array_equal(again.output, run.output, strict=True)


@pytest.mark.parametrize("target", ["sam", "onyx"])
@pytest.mark.parametrize("program", ["y = a(i) * a(i)", "y = sum(i, a(i) * a(i)) + 1"])
def test_a_long_sum_of_byte_products_is_checked(program, target):
    few = fb.from_coo([[5, 39999]], np.uint8([3, 100]), (40000,), "s")
    output = fb.simulate(program, target=target, a=few).output
    np.testing.assert_array_equal(output, fb.compute(program, a=few), strict=True)
    with pytest.raises(fb.Error, match="does not fit"):
        fb.simulate(program, target=target, a=fb.tensor(np.full(40000, 255, np.uint8), "s"))
