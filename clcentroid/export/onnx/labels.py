"""From a label's text to its index. ONNX cannot change a text, so keys become patterns."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from string import ascii_uppercase

import numpy as np

from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.export.onnx.graph import Graph, Value
from clcentroid.export.spellings import (
    BLANKS,
    WIDE,
    WIDE_SHIFT,
    Key,
    Tables,
    replacements,
    spellings,
)

_UNDECIDED = -2
_KEYS_AT_ONCE = 63  # a pattern for each bit of their number; a long one would exceed RE2's memory


def label_index(graph: Graph, attribute: Attribute) -> Value:
    """A double, which is NaN for a missing value."""
    exact = attribute.codes | {"": MISSING_CODE}
    codes = graph(
        *("LabelEncoder", attribute.name),
        domain="ai.onnx.ml",
        keys_strings=list(exact),
        values_int64s=list(exact.values()),
        default_int64=_UNDECIDED,
    )
    has_others = graph("Equal", graph("ReduceMin", codes), _UNDECIDED)
    codes = graph.only_if(has_others, partial(_completed, graph, attribute, codes), codes)
    if attribute.other is not None:
        is_known = graph(
            "Or",
            graph("Greater", codes, MISSING_CODE),
            graph("Equal", attribute.name, np.array("", object)),
        )
        codes = graph("Where", is_known, codes, attribute.other_code)
    return graph("Where", graph("Less", codes, 0), np.nan, graph.doubles(codes))


def _completed(graph: Graph, attribute: Attribute, codes: Value) -> Value:
    text = graph("Where", graph("Equal", codes, _UNDECIDED), attribute.name, np.array("", object))
    tables = spellings(attribute.values)
    for key in sorted(tables.keys() - {Key.EXACT}):
        patterns, entries = _Patterns(tables, key), list(tables[key].items())
        for first in range(0, len(entries), _KEYS_AT_ONCE):
            texts, own = zip(*entries[first : first + _KEYS_AT_ONCE], strict=True)
            found = graph("Gather", [_UNDECIDED, *own], _matching(graph, text, patterns, texts))
            codes = graph("Where", graph("Equal", codes, _UNDECIDED), found, codes)
    return codes


def _matching(graph: Graph, text: Value, patterns: "_Patterns", keys: Iterable[str]) -> Value:
    """The number of the text's key, from 1; or else 0."""
    own, number = list(map(patterns.of_key, keys)), graph.constant(0)
    for bit in range(len(own).bit_length()):
        pattern = patterns.whole(one for place, one in enumerate(own, 1) if place >> bit & 1)
        matches = graph.integers(graph("RegexFullMatch", text, pattern=pattern))
        number = graph("Add", number, graph("Mul", matches, 1 << bit))
    return number


class _Patterns:
    """Regular expressions for all texts that have a given key."""

    def __init__(self, tables: Tables, key: Key) -> None:
        self._key, is_folded = key, key != Key.PLAIN
        known = {point: chr(point - WIDE_SHIFT) for point in WIDE} | dict.fromkeys(BLANKS, " ")
        if is_folded:
            known |= {ord(letter): letter for letter in ascii_uppercase}
            known = {point: text.lower() for point, text in known.items()}
        self._sources: dict[str, set[int]] = defaultdict(set)
        for point, text in (known | replacements([tables], is_folded)).items():
            self._sources[text].add(point)
        self._longest = max(map(len, self._sources))

    def whole(self, patterns: Iterable[str]) -> str:
        blanks = self._class(" ") + "*"
        return f"{blanks}(?:{'|'.join(patterns)}){blanks}"

    def of_key(self, key: str) -> str:
        if self._key == Key.STEM:  # "a." is the stem of "a..", but not of itself
            stop = f"(?:{self._class(' ')}*{self._class('.')})"
            return self._spelled(key) + stop + "?" * (not key.endswith("."))
        if self._key != Key.NUMBER:
            return self._spelled(key)
        plus, minus, point, zero, e = map(self._class, "+-.0e")
        digits, _, exponent = key.partition("e")
        start = f"{plus}?" * (digits[0] != "-") + self._spelled(digits)
        start += f"{zero}*" if "." in digits else f"(?:{point}{zero}*)?"
        if not exponent:
            return f"{start}(?:{e}(?:{plus}|{minus}){zero}{{1,3}})?"
        sign, size = minus if exponent[0] == "-" else plus, exponent.lstrip("-")
        return f"{start}{e}{sign}{zero}{{0,{max(3 - len(size), 0)}}}{self._spelled(size)}"

    def _spelled(self, text: str) -> str:
        """Its two halves, unless one character, such as é or ß, spans the middle."""
        if len(text) <= 1:
            return text and self._class(text)
        middle = len(text) // 2
        ways = [self._spelled(text[:middle]) + self._spelled(text[middle:])]
        for start in range(max(middle - self._longest + 1, 0), middle):
            ways += [
                self._spelled(text[:start]) + self._class(part) + self._spelled(text[end:])
                for end in range(middle + 1, min(start + self._longest, len(text)) + 1)
                if (part := text[start:end]) in self._sources
            ]
        return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"

    def _class(self, text: str) -> str:
        """The characters that become this text."""
        if text == " ":
            return r"[\t-\r\x1c-\x1f\x85\pZ]"
        points = self._sources.get(text, set()) | ({ord(text)} if len(text) == 1 else set())
        escaped = (c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in map(chr, sorted(points)))
        return f"[{''.join(escaped)}]"
