"""A verb's declaration, the help that follows from it, and the flags that say where it runs."""

import logging
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from clcentroid.core import catalogue, registry
from clcentroid.core.classifier import Classifier, capabilities_of
from clcentroid.core.flags import Arguments, Flag, configured, flags_of, parse
from clcentroid.data.io.text import STANDARD_INPUT
from clcentroid.errors import ClcentroidError, log, quoted
from clcentroid.files import check_outputs

HELP = Flag("-h --help", None, "show this help")
QUIET = Flag("--quiet", None, "no progress bar, and no line about the device")
DEVICE = Flag("--device", "DEVICE", "gpu, cpu, or one from `clcentroid devices` (default: best)")
JOBS = Flag("--jobs", "N", "the most cores, each with a process (default: all cores, in one)", int)
SCHEDULER = Flag("--scheduler", "ADDRESS", "do that work on this Dask cluster (default: none)")
RUNNING = [JOBS, SCHEDULER, DEVICE, QUIET]

_HELP_COLUMN = 32


class Output(Flag):
    """Names a file that the command writes. Any other FILE or MODEL is read."""


@dataclass(frozen=True)
class Command:
    run: Callable[[Arguments], None]
    usage: str
    example: str
    flags: Sequence[Flag]
    takes_classifier: bool = False
    classifier: str | None = None  # if the command always uses this one
    most_names: int = 0

    @property
    def verb(self) -> str:
        return self.run.__name__.removesuffix("_command")

    def parse(self, words: Sequence[str]) -> Arguments:
        words = [self.classifier, *words] if self.classifier else words
        return parse(words, [*self.flags, HELP], self.verb, self.takes_classifier)

    def __call__(self, words: Sequence[str], summary: str) -> None:
        arguments = self.parse(words)
        if extra := arguments.names[self.most_names + self.takes_classifier :]:
            raise ClcentroidError(
                f"unexpected {quoted(extra[0])}; usage: clcentroid {self.verb} {self.usage}"
            )
        if HELP in arguments or "--help" in arguments.classifier_words:
            print(self._help(arguments, summary))
            return
        if QUIET in arguments:
            log.setLevel(logging.WARNING)
        check_files(arguments)
        self.run(arguments)

    def _help(self, arguments: Arguments, summary: str) -> str:
        name = arguments.names[0] if arguments.names else "cooperative"
        listed_below = flags_of(name) if self.takes_classifier and arguments.names else {}
        parts = [
            f"usage: clcentroid {self.verb} {self.usage}",
            f"{summary[0].upper()}{summary[1:]}.",
            "\n".join(_entry(flag) for flag in [*self.flags, HELP] if flag not in listed_below),
        ]
        if self.takes_classifier and arguments.names:
            parts.append(classifier_help(name))
        elif self.takes_classifier:
            names = ", ".join(catalogue.known_names())
            parts.append(f"NAME is one of {names}; add it to see its options.")
        parts.append(f"example: clcentroid {self.verb} {self.example.format(name=name)}")
        return "\n\n".join(map(str.rstrip, parts))


def command(*declaration: Any, **traits: Any) -> Callable[[Callable[[Arguments], None]], Command]:
    """Makes a function named VERB_command the `run` of a Command."""
    return lambda run: Command(run, *declaration, **traits)


def check_files(arguments: Arguments, *more_outputs: str | None) -> None:
    """Before any work. No output may replace an input, even one that a classifier's flag names."""
    outputs, inputs = list(more_outputs), list[str]()
    for flag, value in arguments.items():
        if flag.value in ("FILE", "FILE...", "MODEL"):
            files = outputs if isinstance(flag, Output) else inputs
            files += value if flag.takes_many else [value]
    if inputs.count(STANDARD_INPUT) > 1:
        raise ClcentroidError("only one file can be standard input")
    check_outputs(outputs, inputs + arguments.classifier_words)


def chosen_classifier(arguments: Arguments) -> Classifier:
    if not arguments.names:
        raise ClcentroidError(f"name a classifier: {', '.join(catalogue.known_names())}")
    return configured(arguments.names[0], arguments).make_copy(**run_settings(arguments))


def run_settings(arguments: Arguments) -> dict[str, Any]:
    return {
        "device": arguments.get(DEVICE),
        "progress": QUIET not in arguments and sys.stderr.isatty(),
        "jobs": arguments.get(JOBS),
        "scheduler": arguments.get(SCHEDULER),
    }


def classifier_help(name: str) -> str:
    classifier = registry.classifier_class(name)
    able = capabilities_of(classifier)
    takes = f"Takes {able}. The class must be {able.class_kinds}."
    lines = [f"{name.lower()}: {classifier.summary()}", textwrap.fill(takes, 100), ""]
    return "\n".join([*lines, *map(_entry, flags_of(name))])


def _entry(flag: Flag) -> str:
    start = f"  {', '.join(flag.spellings.split())} {flag.value or ''}".rstrip()
    indent = " " * _HELP_COLUMN
    body = textwrap.fill(flag.help, 100, initial_indent=indent, subsequent_indent=indent)
    return start + (body[len(start) :] if len(start) < _HELP_COLUMN - 1 else "\n" + body)
