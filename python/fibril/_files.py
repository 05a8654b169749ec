"""Reading a tensor from a file."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict, Unpack, overload

from numpy.typing import DTypeLike

from fibril import _core
from fibril._core import Tensor
from fibril._errors import give_notices
from fibril._progress import progress_line


class _TextOptions(TypedDict, total=False):
    file_format: str | None
    undirected: bool
    base: int | None
    renumber: bool
    header: bool | None
    decimal: str | None
    keep_empty_rows: bool
    duplicates: str | None


@overload
def read(
    path: str | PathLike[str],
    format: str | None = None,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    fill: complex | None = None,
    *,
    return_names: Literal[False] = False,
    **options: Unpack[_TextOptions],
) -> Tensor: ...
@overload
def read(
    path: str | PathLike[str],
    format: str | None = None,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    fill: complex | None = None,
    *,
    return_names: Literal[True],
    **options: Unpack[_TextOptions],
) -> tuple[Tensor, list[str] | None]: ...
def read(
    path: str | PathLike[str],
    format: str | None = None,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    fill: complex | None = None,
    *,
    file_format: str | None = None,
    undirected: bool = False,
    base: int | None = None,
    renumber: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
    keep_empty_rows: bool = False,
    duplicates: str | None = None,
    return_names: bool = False,
) -> Tensor | tuple[Tensor, list[str] | None]:
    """Read a matrix or tensor file, an edge list or a table, compressed or not.

    `file_format` is an extension such as "mtx", or "edges" or "table". Each guess is reported as a
    `Notice`. Of an edge list, `undirected` adds each edge's reverse, `base` is the first id, and
    `renumber` takes ids as names. `header` says whether the first row names the columns, and
    `decimal` is "." or ",". `keep_empty_rows` reads a table's empty rows as missing values.
    `duplicates` is "sum", "min", "max", "first", "last" or "refuse"; by default, entries that are
    listed twice are summed if the fill is 0, and refused otherwise. With `return_names`, the result
    is the tensor and the name of each of its rows, or None if the file gives no names.
    """
    options = dict(locals())  # the arguments, by name
    with progress_line(lambda share: f"reading: {share:.0%}") as progress:
        tensor, names, notices = _core.read(path, options, bool(return_names), progress)
    give_notices(notices)
    return (tensor, names) if return_names else tensor
