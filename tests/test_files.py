import errno
import os
from pathlib import Path

import pytest
from helpers import not_on_windows, written

from clcentroid import ClcentroidError
from clcentroid.files import atomic_write


@pytest.mark.parametrize(
    ("failure", "seen"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left"), ClcentroidError),
    ],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(failure, seen):
    def write():
        with atomic_write("out") as stream:
            stream.write(b"new")
            raise failure

    written("old", "out")
    with pytest.raises(seen):
        write()
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out", "old")]


@not_on_windows
def test_links_and_permissions_survive():
    Path(written("old", "real")).chmod(0o600)
    Path("link").symlink_to("real")
    with atomic_write("link") as stream:
        stream.write(b"new")
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o600)


@not_on_windows
def test_a_pipe_is_written_to_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write("pipe") as stream:
        stream.write(b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)
