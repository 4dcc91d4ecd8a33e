"""A signal ends training at any stage, and costs nothing that was there before."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import written

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

ENDINGS = [("SIGINT", "interrupted"), ("SIGTERM", "terminated")]
# A compiled routine that takes hours, in the middle of writing the model.
STUCK = """
import hashlib, sys
from clcentroid.cli import main
from clcentroid.files import atomic_write

def stuck(words):
    with atomic_write("m.model"):
        print("begun", file=sys.stderr, flush=True)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 4096)

main._dispatch = stuck
sys.exit(main.main())
"""


def started(*words):
    written("old", "m.model")
    Path("temporary").mkdir()
    return subprocess.Popen(
        [sys.executable, *words],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": "temporary"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def assert_ends_tidily(process, name, word):
    try:
        process.send_signal(number := getattr(signal, name))
        assert process.wait(60) == 128 + number
    finally:
        process.kill()
    assert process.stderr.read().splitlines()[-1] == f"clcentroid: {word}"
    assert Path("m.model").read_text() == "old"
    assert sorted(path.name for path in Path().rglob("*")) == ["m.model", "temporary"]


@pytest.mark.parametrize(("name", "word"), ENDINGS)
def test_during_a_compiled_routine(name, word):
    with started("-c", STUCK) as process:
        assert process.stderr.readline() == "begun\n"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        assert_ends_tidily(process, name, word)


@pytest.mark.parametrize(("name", "word"), ENDINGS)
def test_while_rows_go_to_a_temporary_file(name, word):
    words = ["train", "cooperative", "-t", "-", "-d", "m.model", "--memory", "512M"]
    with started("-m", "clcentroid", *words) as process:
        process.stdin.write("v,w,x,y,z,c\n" + "1,2,3,4,5,a\n5,4,3,2,1,b\n" * 600_000)
        process.stdin.flush()
        assert "temporary file" in process.stderr.readline()
        assert_ends_tidily(process, name, word)
