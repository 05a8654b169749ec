"""Writing a file changes its contents, and nothing else about it."""

import errno
import os
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal

import fibril as fb

NEW = np.array([1.5, 2.5])
ACL = "system.posix_acl_access"
NOBODY = 65534

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def acl_for(user):
    """The owner and `user` may read and write, and the group may not."""
    rights = [(0x01, 6, -1), (0x02, 6, user), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *right) for right in rights)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip(f"the file system has no {name}")


def metadata(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


@pytest.fixture
def old(tmp_path):
    (tmp_path / "a.csv").write_text("the old and longer contents\n")
    return tmp_path / "a.csv"


def assert_only_contents_change(path):
    before, files = metadata(path), sorted(path.parent.iterdir())
    fb.write(path, NEW)
    assert path.read_text() == "1.5\n2.5\n"
    assert (metadata(path), sorted(path.parent.iterdir())) == (before, files)


def test_an_acl_and_attributes_are_kept(old):
    set_attribute(old, ACL, acl_for(NOBODY))
    set_attribute(old, "user.origin", b"survey\0")
    set_attribute(old, "user.empty", b"")
    with old.open() as reader:
        assert_only_contents_change(old)
        assert reader.read().startswith("the old")


def test_the_folders_default_acl_opens_no_old_file(old):
    old.chmod(0o640)
    set_attribute(old.parent, "system.posix_acl_default", acl_for(NOBODY))
    assert_only_contents_change(old)
    fb.write(old.parent / "new.csv", NEW)
    assert ACL in os.listxattr(old.parent / "new.csv")


@needs_root
def test_the_owner_and_group_are_kept(old):
    os.chown(old, NOBODY, NOBODY - 1)
    assert_only_contents_change(old)


@needs_root
def test_a_colleagues_file_stays_theirs(python):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.csv"
        path.write_text("old\n")
        os.chown(path, NOBODY - 1, NOBODY)
        path.chmod(0o660)
        path.parent.chmod(0o777)
        before = metadata(path)
        python(f"""
            import os, numpy, fibril
            values = fibril.tensor(numpy.ones(1))
            os.setgid({NOBODY})
            os.setuid({NOBODY})
            fibril.write({str(path)!r}, values)
        """)
        assert (path.read_text(), metadata(path), os.listdir(folder)) == ("1\n", before, ["a.csv"])


def test_hard_links_see_the_new_contents(old):
    os.link(old, old.parent / "b.csv")
    assert_only_contents_change(old)
    assert_equal(fb.read(old.parent / "b.csv"), NEW)
    fb.write(old, np.arange(1000.0))
    assert_equal(fb.read(old.parent / "b.csv"), np.arange(1000))


def test_a_linked_file_is_untouched_if_it_cannot_be_backed_up(old, python):
    old.write_text("old\n" * 1000)
    os.link(old, old.parent / "b.csv")
    printed = python(f"""
        import resource, numpy, fibril
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            fibril.write({str(old)!r}, numpy.ones(2))
        except OSError as error:
            print(error)
    """)
    assert printed == f"cannot write {old}: File too large"
    assert old.read_text() == "old\n" * 1000
    assert sorted(os.listdir(old.parent)) == ["a.csv", "b.csv"]


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_keeps_the_order_of_what_is_printed(python, name):
    script = f"""
        import fibril
        print("before")
        fibril.write({name!r}, [1.5], file_format="csv")
        print("after")
    """
    assert python(script, PYTHONUNBUFFERED="") == "before\n1.5\nafter"


def test_an_open_descriptor_is_written_where_it_stands(old):
    with old.open("a") as log:
        fb.write(f"/dev/fd/{log.fileno()}", NEW, file_format="csv")
    assert old.read_text() == "the old and longer contents\n1.5\n2.5\n"
