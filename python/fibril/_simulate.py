"""Programs and graphs on the Sparse Abstract Machine, cycle by cycle."""

import json
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

from fibril import _core
from fibril._progress import progress_line

SIMULATOR_OPTIONS = ("target", "fifo_depth", "skip", "locate", "trace")
PROGRAM_OPTIONS = ("format", "dtype", "extents", "order", "fuse", "outputs")


class Stream(NamedTuple):
    source: int
    """A place in `Simulation.blocks`."""
    type: str


@dataclass(frozen=True)
class Block:
    """In each cycle a block is busy, stalled by a full queue after it, or waiting for tokens."""

    stage: int
    kind: str
    name: str
    tokens: int
    busy: int
    stalled: int
    deepest_queue: int
    inputs: tuple[Stream, ...]


@dataclass(frozen=True)
class Stage:
    """One graph. Stages run one after another."""

    formula: str
    order: tuple[str, ...]
    cycles: int
    bottleneck: Block | None
    dot: str = field(repr=False)


class Simulation:
    """The result of a simulation, and what it cost."""

    def __init__(self, run: _core.Run) -> None:
        figures = json.loads(run.to_json())
        self._run = run
        self.output: Any = run.output()
        self.cycles: int = figures["cycles"]
        self.bottleneck: str = figures["bottleneck"]
        self.formats: dict[str, str] = figures["formats"]
        self.primitives: dict[str, int] = figures["primitives"]
        self.blocks: list[Block] = [
            Block(**block | {"inputs": tuple(Stream(**stream) for stream in block["inputs"])})
            for block in figures["blocks"]
        ]
        self.stages: list[Stage] = [
            Stage(
                stage["formula"],
                tuple(stage["order"]),
                stage["cycles"],
                None if stage["bottleneck"] is None else self.blocks[stage["bottleneck"]],
                graph.decode(errors="replace"),
            )
            for stage, graph in zip(figures["stages"], run.graphs(), strict=True)
        ]

    def to_dot(self) -> str:
        """One graph for each stage, in Custard's format."""
        return "\n".join(stage.dot for stage in self.stages)

    def to_json(self) -> str:
        """Every figure, without the output's values."""
        return self._run.to_json()

    def to_html(self) -> str:
        """A page that needs no other file, with each graph drawn and coloured by load."""
        return self._run.to_html()

    def report(self, path: str | PathLike[str]) -> None:
        """Write `to_html()`. A failure leaves the old file whole."""
        self._run.report(path)

    def __repr__(self) -> str:
        sizes = f"stages={len(self.stages)}, blocks={len(self.blocks)}"
        return f"Simulation(cycles={self.cycles}, {sizes})"


def simulate(program: str, /, **operands_and_options: object) -> Simulation:
    """Run a program as streaming dataflow graphs, on operands given by name.

    Options: target ("sam"), fifo_depth (None for queues with no bound), skip, locate, trace (a
    file for a VCD trace), and those of `compute` but `out`.
    """
    with progress_line() as progress:
        return Simulation(_core.simulate(program, operands_and_options, progress))


def simulate_graph(path: str | PathLike[str], /, **operands_and_options: object) -> Simulation:
    """Run a graph in Custard's format, on operands given by name.

    Options: target, fifo_depth, skip, trace and format. The graph settles the rest.
    """
    inputs = [
        name
        for name, value in operands_and_options.items()
        if name not in SIMULATOR_OPTIONS + PROGRAM_OPTIONS or has_modes(value)
    ]
    with progress_line() as progress:
        return Simulation(_core.simulate_graph(path, inputs, operands_and_options, progress))


def has_modes(value: object) -> bool:
    """No option's value has modes, so one that has them is a tensor with an option's name."""
    rank = getattr(value, "ndim", 0)
    return isinstance(rank, int) and rank > 0
