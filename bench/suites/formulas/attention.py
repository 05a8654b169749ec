"""Variants of attention that no layer ships, written as plain statements."""

from functools import partial

import numpy as np
from scipy.special import softmax

import fibril as fb
from bench.harness import ours
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target

HEADS, LENGTH, DEPTH = 4, 1536, 64
WINDOW, DOCUMENT = 256, 384
TARGET = Target(0.85, 0.85)

PROGRAM = """
S(h,i,j) = {}
m(h,i) = max(j, S(h,i,j))
E(h,i,j) = exp(S(h,i,j) - m(h,i))
l(h,i) = sum(j, E(h,i,j))
O(h,i,e) = sum(j, E(h,i,j) * V(h,j,e)) / l(h,i)
"""
DOT = "sum(d, Q(h,i,d) * K(h,j,d)) * 0.125"
AHEAD = np.subtract.outer(np.arange(LENGTH), np.arange(LENGTH))
DOCUMENTS = np.arange(LENGTH, dtype=np.int32) // DOCUMENT
MASKS = {
    "causal": ("index(j) <= index(i)", AHEAD >= 0),
    "window": (
        f"(index(j) <= index(i)) & (index(j) > index(i) - {WINDOW})",
        (AHEAD >= 0) & (AHEAD < WINDOW),
    ),
    "documents": ("doc(i) == doc(j)", np.equal.outer(DOCUMENTS, DOCUMENTS)),
}
SCORES = {
    "plain": (DOT, lambda s: s),
    "soft-cap": (f"30 * tanh({DOT} / 30)", lambda s: 30 * np.tanh(s / 30)),
    "linear-bias": (
        f"{DOT} - 0.01 * float32(abs(index(i) - index(j)))",
        lambda s: s - np.float32(0.01) * np.abs(AHEAD).astype(np.float32),
    ),
}


def layer_job(operands: list[np.ndarray], name: str, expected: np.ndarray) -> Job:
    """The layer has no such variants, so it is timed on the same tiles and not checked."""
    options = {"causal": True} if name == "causal" else {}
    if name in MASKS and not options:
        options = {"mask": MASKS[name][1]}
    return Job(partial(fb.nn.attention, *operands, **options), lambda _: expected)


def measure(run: Run) -> None:
    title = f"Attention in five statements, {HEADS} heads x {LENGTH} x {DEPTH}"
    race = Race(run, title, (), [Comparison("formula", TARGET, against="layer")])
    q, k, v = np.random.default_rng(1).standard_normal((3, HEADS, LENGTH, DEPTH), np.float32)
    dots = q @ k.swapaxes(1, 2) * np.float32(0.125)
    for name in run.select([*SCORES, *MASKS]):
        if name in SCORES:
            text, scores = SCORES[name][0], SCORES[name][1](dots)
        else:
            text = f"where({MASKS[name][0]}, {DOT}, -inf)"
            scores = np.where(MASKS[name][1], dots, -np.inf)
        expected = softmax(scores, axis=2) @ v
        extra = {"doc": DOCUMENTS} if name == "documents" else {}
        setups = {
            "formula": partial(ours.job, PROGRAM.format(text), expected, Q=q, K=k, V=v, **extra),
            "layer": partial(layer_job, [q, k, v], name, expected),
        }
        race.case(name, expected, setups, floor=0.1)
    for name in run.select(["grouped-heads"]):
        expected = softmax(q @ k[0].T * np.float32(0.125), axis=2) @ v[0]
        text = PROGRAM.format(DOT).replace("K(h,", "K(g,").replace("V(h,", "V(g,")
        operands = {"Q": q[np.newaxis], "K": k[:1], "V": v[:1]}
        setups = {
            "formula": partial(ours.job, text.replace("(h,", "(g,h,"), expected, **operands),
            "layer": partial(layer_job, [q, k[:1], v[:1]], name, expected[np.newaxis]),
        }
        race.case(name, expected[np.newaxis], setups, floor=0.1)
    race.finish()
