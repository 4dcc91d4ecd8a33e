"""The `clcentroid` command: finds the verb, and turns failures into short messages."""

import errno
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any, TextIO

from clcentroid.cli.signals import Stopped, stopping_on_signals
from clcentroid.errors import (
    ClcentroidError,
    describe,
    log,
    notice_handler,
    printable,
    require_choice,
)
from clcentroid.memory import NotEnoughMemoryError

VERBS = {  # the module of each, which loads only when it is used, and its summary
    "train": ("training", "train a classifier and save the model"),
    "update": ("training", "carry on training a saved model with new rows"),
    "edit": ("training", "replace or remove some of a saved model's shapes"),
    "predict": ("predict", "predict labels or numbers with a saved model"),
    "evaluate": ("evaluate", "test a classifier or a saved model, and report as Weka does"),
    "compare": ("compare", "run an experiment: classifiers × data sets × splits"),
    "reduce": ("training", "write the hard rows of a data set, as psbml finds them"),
    "show": ("show", "print a saved model, or the stored runs of experiments"),
    "report": ("outputs", "write a saved model, and how well it does, as one HTML page"),
    "plot": (
        "outputs",
        "draw a saved model's shapes, regions, prototypes, tree, training or tests",
    ),
    "export": ("outputs", "write a saved model as ONNX, SQL or C"),
    "list": ("installation", "list the classifiers"),
    "check": ("installation", "test that a classifier behaves as a plugin should"),
    "devices": ("installation", "list the OpenCL devices, and test them"),
}
_HELP = """usage: clcentroid COMMAND [options]

Readable prototype models for tables, trained in OpenCL.

{}

clcentroid COMMAND --help        the options of a command
clcentroid train NAME --help     and those of a classifier
clcentroid --version"""


class _Printable:
    """Text output, in which no name or label can control the terminal. Data goes to `buffer`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text, keep="\n\t"))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def main(words: Sequence[str] | None = None) -> int:
    # Windows would write to files and pipes in an old code page, which lacks most letters.
    is_legacy = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if is_legacy else None, errors="backslashreplace")
    try:
        with _notices_to_stderr(), stopping_on_signals(), redirect_stdout(_Printable(sys.stdout)):
            _dispatch(list(sys.argv[1:] if words is None else words))
            sys.stdout.flush()
    except ClcentroidError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail(str(NotEnoughMemoryError()))
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except Stopped as stop:
        return _fail(str(stop), stop.status)
    except OSError as error:  # our files report for themselves, so this is standard output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting fails again
        closed_pipe = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
        return 141 if error.errno in (errno.EPIPE, closed_pipe) else _fail(describe(error))
    return 0


def _dispatch(words: list[str]) -> None:
    if words[:1] == ["help"] and len(words) > 1:
        words = [*words[1:], "--help"]
    verb = words[0] if words else "--help"
    if verb in ("-h", "--help", "help"):
        print(_HELP.format("\n".join(f"  {name:10}{text}" for name, (_, text) in VERBS.items())))
    elif verb == "--version":
        from importlib.metadata import version

        print(f"clcentroid {version('clcentroid')}")
    else:
        require_choice(verb, VERBS, "command")
        command_of(verb)(words[1:], VERBS[verb][1])


def command_of(verb: str) -> Any:
    return getattr(import_module(f"clcentroid.cli.{VERBS[verb][0]}"), f"{verb}_command")


def _fail(message: str, status: int = 2) -> int:
    print(f"clcentroid: {printable(message)}", file=sys.stderr)
    return status


@contextmanager
def _notices_to_stderr() -> Iterator[None]:
    handler, level = notice_handler(), log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
