"""`fibril.dask.read` reads the parts of a list as one file."""

import numpy as np
import pytest
from checks import assert_equal, entries, refused, sparse

import fibril as fb

fd = pytest.importorskip("fibril.dask")

pytestmark = pytest.mark.filterwarnings("ignore::fibril.Notice")


@pytest.fixture
def read(tmp_path):
    def run(*texts, ending=".csv", **options):
        paths = [tmp_path / f"part-{number}{ending}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return fd.read(paths, (3, 3), 2, **options).compute()

    return run


@pytest.mark.parametrize("ending", [".csv", ""])
def test_every_part_is_an_edge_list(read, ending):
    like_a_table = "a,b,c\n0,0,1\n0,1,2\n1,1,3\n"
    like_sizes = "2,2,1\n0,1,10\n"
    tensor = read(like_a_table, "1.0,2.0,4.0\n", "", like_sizes, ending=ending)
    assert_equal(tensor, [[1, 12, 0], [0, 3, 4], [0, 0, 1]])


def test_parts_that_would_be_read_differently_are_refused(read):
    for first in ("to,from,weight\n0,1,5\n", "from,to,time\n0,1,5\n", "0,1\n"):
        with refused("part-.*without a header"):
            read(first, "1,2,7\n")
    assert entries(read("to,from\n0,1\n", "from,to\n1,2\n")) == {(1, 0): 1, (1, 2): 1}
    commas = ("0\t1\t0,5\n", "1\t2\t1.250\n")
    with refused("has decimal commas, and .* has points; give decimal"):
        read(*commas)
    assert entries(read(*commas, decimal=",")) == {(0, 1): 0.5, (1, 2): 1250}
    frostt = ("# shape 3 3\n1 1 5\n", "2 2 7\n")
    with refused("part-1 would be read as an edge list.*give file_format"):
        read(*frostt, ending="")
    assert entries(read(*frostt, ending="", file_format="tns")) == {(0, 0): 5, (1, 1): 7}


def test_duplicates_within_and_across_parts(read):
    parts = ("2,2,4\n2,2,2\n", "2,2,9\n", "2,2,5\n")
    assert entries(read(*parts)) == {(2, 2): 20}
    for rule, value in {"sum": 20, "min": 2, "max": 9, "first": 4, "last": 5}.items():
        assert entries(read(*parts, fill=np.inf, duplicates=rule)) == {(2, 2): value}
    for some in (parts[:1], parts[1:]):
        with refused("is listed 2 times; set the option duplicates"):
            read(*some, fill=np.inf)
    with refused(r"block that starts at \(2, 2\).*the sum 300 does not fit in uint8"):
        read("2,2,200\n", "2,2,100\n", dtype="uint8")


def test_the_default_type_and_fill_change_no_value(read, tmp_path):
    with refused("float64 would change; give dtype='int64'"):
        read(f"0,0,{2**53 + 1}\n")
    assert entries(read(f"0,0,{2**53 + 1}\n", dtype="int64")) == {(0, 0): 2**53 + 1}
    fb.write(tmp_path / "a.npz", sparse([[1, 7]], fill=7))
    with refused("a.npz has the fill 7; give it as fill"):
        fd.read(tmp_path / "a.npz", (1, 2), 1).compute()
    assert_equal(fd.read(tmp_path / "a.npz", (1, 2), 1, fill=7).compute(), [[1, 7]])
