"""What Windows does in its own way."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import IRIS, written

from clcentroid import ClcentroidError, files
from clcentroid.memory import memory_limit

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="is about Windows")


def test_redirected_output_keeps_every_letter():
    written("x,c\n" + "1,Łódź\n2,東京\n" * 9, "data.csv")
    command = [sys.executable, "-m", "clcentroid", "evaluate", "j48", "-t", "data.csv"]
    assert "東京" in subprocess.check_output(command).decode()


def test_a_file_that_is_open_elsewhere_is_kept_and_the_cause_is_named(cli):
    with Path(written("old", "m.model")).open():
        cli("train", "j48", "-t", IRIS, "-d", "m.model").refused("another program has it open")
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("m.model", "old")]


def test_a_file_that_may_not_be_shared_is_refused_before_the_work():
    import _winapi

    held = _winapi.CreateFile(written("old", "out.csv"), _winapi.GENERIC_READ, 1, 0, 3, 0, 0)
    with pytest.raises(ClcentroidError, match="another program has it open"):
        files.check_outputs(["out.csv"], [])
    _winapi.CloseHandle(held)


def test_a_sudden_end_removes_the_file_that_is_being_written():
    with pytest.raises(KeyboardInterrupt), files.atomic_write("m.model"):  # noqa: PT012
        files.remove_partial_files()
        assert not list(Path().iterdir())
        raise KeyboardInterrupt


def test_the_memory_limit_is_the_machine_s():
    assert memory_limit() == psutil.virtual_memory().total
