"""A verb's declaration, and the help that follows from it."""

import logging
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from clcentroid.classifiers.contract import registry
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.flags import create_classifier
from clcentroid.classifiers.contract.options import Option, declared_options
from clcentroid.cli.main import VERBS
from clcentroid.cli.parsing import Arguments, Flag, parse
from clcentroid.errors import ClcentroidError, log, quoted

HELP = Flag("-h --help", None, "show this help")
QUIET = Flag("--quiet", None, "no progress bar, and no line about the device")
TRAIN = Flag("-t --train", "FILE", "the training data, as ARFF, CSV or Parquet; -: standard input")
TEST = Flag("-T --test", "FILE", "the test data")
SAVE = Flag("-d --save", "MODEL", "where to save the model")
LOAD = Flag("-l --load", "MODEL", "a saved model")
DEVICE = Flag(
    "--device", "DEVICE", "gpu, cpu, or a number or name from `clcentroid devices` (default: best)"
)
JOBS = Flag(
    "--jobs", "N", "processes for runs, folds or psbml's nodes; -1: one per core (default: 1)", int
)
SCHEDULER = Flag(
    "--scheduler", "ADDRESS", "do that work on this Dask cluster instead (default: none)"
)
RUNNING = [JOBS, SCHEDULER, DEVICE, QUIET]

_HELP_COLUMN = 32


@dataclass(frozen=True)
class Command:
    verb: str
    usage: str
    example: str
    flags: Sequence[Flag]
    run: Callable[[Arguments], None]
    takes_classifier: bool = False
    classifier: str | None = None  # if the command always uses this one
    most_names: int = 0

    def __call__(self, words: Sequence[str]) -> None:
        words = [self.classifier, *words] if self.classifier else words
        arguments = parse(words, [*self.flags, HELP], self.verb, self.takes_classifier)
        if extra := arguments.names[self.most_names + self.takes_classifier :]:
            raise ClcentroidError(
                f"unexpected {quoted(extra[0])}; usage: clcentroid {self.verb} {self.usage}"
            )
        if HELP in arguments or "--help" in arguments.classifier_words:
            print(self._help(arguments))
            return
        if QUIET in arguments:
            log.setLevel(logging.WARNING)
        self.run(arguments)

    def _help(self, arguments: Arguments) -> str:
        lines = [f"usage: clcentroid {self.verb} {self.usage}".rstrip(), ""]
        lines += [f"{VERBS[self.verb][0].upper()}{VERBS[self.verb][1:]}.", ""]
        lines += [
            _entry(flag.spellings.split(), flag.value, flag.help) for flag in [*self.flags, HELP]
        ]
        if self.takes_classifier and arguments.names:
            lines += ["", classifier_help(arguments.names[0])]
        elif self.takes_classifier:
            lines += [
                "",
                f"NAME is one of {', '.join(registry.known_names())}; add it to see its options.",
            ]
        name = arguments.names[0] if arguments.names else "cooperative"
        return "\n".join(
            [
                *lines,
                "",
                f"example: clcentroid {self.verb} {self.example.format(name=name)}".rstrip(),
            ]
        )


def chosen_classifier(arguments: Arguments) -> Classifier:
    if not arguments.names:
        raise ClcentroidError(f"name a classifier: {', '.join(registry.known_names())}")
    model = create_classifier(arguments.names[0], arguments.classifier_words)
    return model.make_copy(**run_settings(arguments))


def run_settings(arguments: Arguments) -> dict[str, Any]:
    return {
        "device": arguments.get(DEVICE),
        "progress": QUIET not in arguments and sys.stderr.isatty(),
        "jobs": arguments.get(JOBS, 1),
        "scheduler": arguments.get(SCHEDULER),
    }


def classifier_help(name: str) -> str:
    classifier = registry.classifier_class(name)
    lines = [f"{name.lower()}: {classifier.summary()}", f"Takes {classifier.capabilities}.", ""]
    return "\n".join([*lines, *map(_option_entry, declared_options(classifier).values())])


def _option_entry(option: Option[Any]) -> str:
    if option.is_switch:
        return _entry(
            option.flags, None, f"do not {option.help}" if option.default else option.help
        )
    value = "|".join(option.choices) or {int: "N", float: "X"}.get(type(option.default), "TEXT")
    default = "none" if option.default == "" else option.default
    if option.name == "base":
        return _entry(
            option.flags, "NAME", f"{option.help}; its options follow -- (default: {default})"
        )
    return _entry(option.flags, value, f"{option.help} (default: {default})")


def _entry(spellings: Sequence[str], value: str | None, text: str) -> str:
    start = f"  {', '.join(spellings)} {value or ''}".rstrip()
    indent = " " * _HELP_COLUMN
    body = textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)
    return start + (body[len(start) :] if len(start) < _HELP_COLUMN - 1 else "\n" + body)
