"""A signal ends training at any stage, and costs nothing that was there before."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, written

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


@pytest.mark.slow
@pytest.mark.parametrize(("name", "word"), ENDINGS)
def test_while_rows_go_to_a_temporary_file(name, word):
    words = ["train", "cooperative", "-t", "-", "-d", "m.model", "--memory", "512M"]
    with started("-m", "clcentroid", *words) as process:
        process.stdin.write("v,w,x,y,z,c\n" + "1,2,3,4,5,a\n5,4,3,2,1,b\n" * 600_000)
        process.stdin.flush()
        assert "temporary file" in process.stderr.readline()
        assert_ends_tidily(process, name, word)


# Python runs this before the command. It sends Ctrl-C as a module is about to be loaded.
IMPATIENT = """
import os, signal, sys, weakref

def interrupt(*_):
    signal.raise_signal(signal.SIGINT)

class Finder:
    def find_spec(self, name, *_):
        if name != os.environ["MODULE"]:
            return
        if os.environ["WAY"] == "in a callback":
            kept = weakref.ref(Finder(), interrupt)
            return
        try:
            interrupt()
        except BaseException as error:
            raise ImportError("as a compiled module reports it") from error

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
"""


def interrupted_at(module, way, *words):
    written(IMPATIENT, "sitecustomize.py")
    paths = os.pathsep.join([str(Path.cwd()), str(ROOT)])
    environment = os.environ | {"MODULE": module, "WAY": way, "PYTHONPATH": paths}
    return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("command", [["-m", "clcentroid"], ["bin/clcentroid"]], ids=" ".join)
@pytest.mark.parametrize(
    "module", ["clcentroid.core.migrations", "clcentroid.cli.signals", "numpy"]
)
@pytest.mark.parametrize("way", ["directly", "in a callback"])
def test_during_start_up(command, module, way):
    Path("bin").mkdir()
    written("from clcentroid.cli.main import main; raise SystemExit(main())", "bin/clcentroid")
    done = interrupted_at(module, way, *command, "list")
    assert (done.returncode, done.stderr) == (130, "clcentroid: interrupted\n")


def test_a_program_that_imports_the_package_keeps_its_own_ctrl_c():
    done = interrupted_at("clcentroid.core.migrations", "", "-c", "import clcentroid", "clcentroid")
    assert "KeyboardInterrupt" in done.stderr
