"""The flags with which `evaluate` lists predictions in place of its report."""

import shlex
import sys
from dataclasses import dataclass, replace
from functools import cached_property

from clcentroid.core.parsing import Arguments, Flag, parse
from clcentroid.data.io.verbatim import Transcript
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.evaluation.reports.listing import Listing
from clcentroid.evaluation.run import TimedTest
from clcentroid.files import atomic_write

PREDICTIONS = Flag(
    "-p --predictions", "RANGE", "print only the predictions, with these attributes (0: none)"
)
DISTRIBUTION = Flag("-distribution --distribution", None, "with -p, the probability of every class")
CLASSIFICATIONS = Flag(
    "-classifications --classifications",
    '"FORMAT ..."',
    "like -p. FORMAT is PlainText or CSV, then any of -p RANGE, -distribution, -decimals N, "
    "-file FILE, -suppress and, for CSV, -use-tab",
)
FLAGS = [PREDICTIONS, DISTRIBUTION, CLASSIFICATIONS]

_DECIMALS = Flag("-decimals", "N", "decimals of a probability or a predicted number", int)
_FILE = Flag("-file", "FILE", "also write to this file")
_SUPPRESS = Flag("-suppress", None, "write only to the file")
_TAB = Flag("-use-tab", None, "separate with tabs")
_WEKA_PACKAGE = "weka.classifiers.evaluation.output.prediction"


@dataclass(frozen=True)
class Request:
    listing: Listing
    attributes: str
    file: str | None
    suppress: bool

    @cached_property
    def transcript(self) -> Transcript:
        """For the reader of the tested rows."""
        return Transcript(self.attributes)

    def check(self, data: Instances) -> list[int]:
        return attribute_range(self.attributes, data.attribute_names(), data.source)

    def write(self, test: TimedTest, data: Instances) -> None:
        listing = replace(self.listing, attributes=self.check(data))
        data = self.transcript.as_listed(data)
        text = listing.text(test.evaluation.folds, data, test.evaluation.header.class_attribute)
        if self.file:
            with atomic_write(self.file) as stream:
                stream.write(f"{text}\n".encode())
        print(f"\n\n=== Predictions {test.where} ===\n", flush=True)
        if self.suppress or listing.separator is None:
            print("" if self.suppress else text)
        else:
            sys.stdout.buffer.write(f"{text}\n".encode())  # CSV is data, and stays exact


def request(arguments: Arguments) -> Request | None:
    separator = None
    if CLASSIFICATIONS in arguments:
        try:
            name, *words = shlex.split(arguments.get(CLASSIFICATIONS)) or [""]
        except ValueError as error:
            raise ClcentroidError(f"-classifications: {error}") from None
        form = name.removeprefix(_WEKA_PACKAGE).lstrip(".").lower()
        if form not in ("plaintext", "csv"):
            raise ClcentroidError(
                f"-classifications offers PlainText and CSV, not {quoted(name, 99)}"
            )
        flags = [PREDICTIONS, DISTRIBUTION, _DECIMALS, _FILE, _SUPPRESS, *[_TAB] * (form == "csv")]
        arguments = parse(words, flags, f"-classifications {name}")
        if arguments.names:
            raise ClcentroidError(f"-classifications: unexpected {quoted(arguments.names[0])}")
        if form == "csv":
            separator = "\t" if _TAB in arguments else ","
    elif PREDICTIONS not in arguments:
        return None
    decimals = arguments.get(_DECIMALS, 3)
    if not 0 <= decimals <= 50:
        raise ClcentroidError(f"-decimals must be from 0 to 50, not {decimals}")
    listing = Listing(separator, (), DISTRIBUTION in arguments, decimals)
    file = arguments.get(_FILE)
    suppress = bool(file) and _SUPPRESS in arguments
    return Request(listing, arguments.get(PREDICTIONS, "0"), file, suppress)
