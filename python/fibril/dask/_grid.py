"""How a tensor's axes are cut into blocks."""

import bisect
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from fibril._errors import InvalidType, InvalidValue

Cuts = tuple[int, ...]
"""Where each block along one axis starts, and then the axis's size."""
Position = tuple[int, ...]
"""A block's number along each axis."""
Span = tuple[int, int]
"""A first coordinate, and the one after the last."""
Box = tuple[Span, ...]
Chunks = int | Sequence[int | Sequence[int]]


def cuts_of(chunks: Chunks, shape: Sequence[int] | None) -> tuple[Cuts, ...]:
    """`chunks` has a size or a list of sizes for each axis, or one size for all. -1 is whole."""
    try:
        if shape is None:
            return tuple(_listed_cuts(sizes, None) for sizes in chunks)  # type: ignore[union-attr]
        axes = list(chunks) if isinstance(chunks, Sequence) else [chunks] * len(shape)
        if len(axes) != len(shape):
            raise InvalidValue(f"chunks has {len(axes)} axes, and the tensor has {len(shape)}")
        return tuple(
            _listed_cuts(own, size) if isinstance(own, Sequence) else _even_cuts(own, size)
            for own, size in zip(axes, shape, strict=True)
        )
    except TypeError:
        raise InvalidType(
            f"chunks must list each axis's block sizes, or go with a shape; got {chunks!r}"
        ) from None


def _even_cuts(step: int, size: int) -> Cuts:
    if operator.index(step) < 1 and step != -1:
        raise InvalidValue(f"a block's size must be positive, or -1 for a whole axis; got {step}")
    return (0, size) if step == -1 else (0, *range(step, size, step), size)


def _listed_cuts(sizes: Any, size: int | None) -> Cuts:  # noqa: ANN401
    cuts = (0, *itertools.accumulate(map(operator.index, sizes)))
    if len(cuts) == 1 or (min(sizes) < 1 and cuts != (0, 0)):
        raise InvalidValue(f"the sizes of blocks must be positive; got {tuple(sizes)}")
    if size is not None and cuts[-1] != size:
        raise InvalidValue(f"the blocks of an axis of {size} add up to {cuts[-1]}")
    return cuts


def positions_of(cuts: Sequence[Sequence[int]]) -> Iterator[Position]:
    return itertools.product(*(range(len(axis) - 1) for axis in cuts))


def box_of(cuts: Sequence[Cuts], position: Position) -> Box:
    return tuple((axis[at], axis[at + 1]) for axis, at in zip(cuts, position, strict=True))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in box)


def positions_in(cuts: Sequence[Cuts], box: Box) -> Iterator[Position]:
    """Of the blocks that `box` overlaps."""
    return itertools.product(
        *(
            range(bisect.bisect_right(axis, start) - 1, bisect.bisect_left(axis, stop))
            if start < stop
            else range(1)
            for axis, (start, stop) in zip(cuts, box, strict=True)
        )
    )
