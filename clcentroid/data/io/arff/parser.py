"""The general parser of ARFF, which defines what a file means: its tokens, header and rows."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from itertools import pairwise
from typing import Any, cast

import numpy as np

from clcentroid.data import limits
from clcentroid.data.columns.attribute import MISSING_VALUES, Attribute, AttributeType, Column
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.columns.sparse_columns import columns_of_rows
from clcentroid.data.columns.values import parse_value, to_number
from clcentroid.data.io.text import Block
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, located, quoted


class Mark(Enum):
    """Tokens with a meaning of their own. The same characters in quotes are plain text."""

    COMMA = ","
    OPEN = "{"
    CLOSE = "}"
    MISSING = "?"
    COMMENT = "%"

    def __str__(self) -> str:
        return self.value


Token = str | Mark

INDEX_DIGITS = 9  # the most, in a sparse row

_MARKS = {mark.value: mark for mark in Mark}
_WORD = r"""[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*+|'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
_TOKEN = re.compile(rf"""{_WORD}|%.*|[,{{}}'"]""")  # a lone quote was never closed
COMMENTED = re.compile(rf"""(?m)^((?:{_WORD}|[^%'"\n])*+%).*""")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_NUMERIC_TYPE = re.compile(r"(numeric|real|integer|continuous)(\[.*)?")
_STATEMENT = re.compile(rb"(?m)^[ \t]*+[^%\n].*")  # a line that is neither blank nor a comment
_DATA = re.compile(r"(?i)\s*@data(?![^\s%{])\s*(.*)")


def tokenize(line: str, keep_comment: bool = False) -> list[Token]:
    """The tokens of one line, unquoted."""
    words = _TOKEN.findall(line)
    if words and words[-1][0] == "%":
        words[-1:] = ["%"] if keep_comment else []
    if "'" in words or '"' in words:
        raise ClcentroidError("a quote is opened and never closed")
    return [_ESCAPE.sub(_unescape, w[1:-1]) if w[0] in "'\"" else _MARKS.get(w, w) for w in words]


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _UNESCAPED.get(code, code)


def _before(mark: Mark, tokens: list[Token]) -> list[Token]:
    return tokens[: tokens.index(mark)] if mark in tokens else tokens


def read_header(blocks: Iterator[Block], source: str) -> tuple[Instances, Block]:
    """A table without rows, and what follows `@data` in its block."""
    header, number = _Header(), 1
    for block in blocks:
        number, start = block.line, 0
        for line in _STATEMENT.finditer(block.text):
            number, start = number + block.text.count(b"\n", start, line.start()), line.start()
            try:
                if data := _DATA.match(text := line[0].decode()):
                    rest = block.from_line(number + 1)
                    with_line = Block(f"{data[1]}\n".encode() + rest.text, number, rest.lines + 1)
                    return header.table(), with_line if data[1] else rest
                if tokens := tokenize(text):
                    header.add(str(tokens[0]), tokens[1:], number)
            except ClcentroidError as error:
                raise located(source, number, error) from None
        number = block.line + block.lines - block.text.endswith(b"\n")
    raise located(source, number, "the file ends before @data")


class _Header:
    """The declarations so far. A relational attribute opens a scope, which `@end` closes."""

    def __init__(self) -> None:
        self.relation, self.count = "data", 0
        self.outputs: list[Token] = []
        self.scopes: list[dict[str, tuple[Attribute, int]]] = [{}]  # by name, with their lines

    def add(self, word: str, tokens: list[Token], line: int) -> None:
        if (keyword := word.lower()) == "@relation":
            self.relation = " ".join(token for token in tokens if isinstance(token, str))
        elif keyword == "@attribute":
            self._declare(_attribute(tokens), line)
        elif keyword == "@end" and len(self.scopes) > 1:
            inner = tuple(attribute for attribute, _ in self.scopes.pop().values())
            name, (outer, line) = self.scopes[-1].popitem()
            if not inner:
                raise ClcentroidError(f"relational attribute {quoted(name)} is empty")
            self.scopes[-1][name] = replace(outer, attributes=inner), line
        elif keyword in ("@output", "@outputs"):  # KEEL's dialect names the class
            self.outputs = tokens
        elif keyword not in ("@input", "@inputs"):
            raise ClcentroidError(f"expected @relation, @attribute or @data, not {quoted(word)}")

    def _declare(self, attribute: Attribute, line: int) -> None:
        if (name := attribute.name) in (scope := self.scopes[-1]):
            cause = f"attribute {quoted(name)} is already declared on line {scope[name][1]}"
            raise ClcentroidError(cause)
        scope[name], self.count = (attribute, line), self.count + 1
        limits.check_attributes(self.count)
        if attribute.type == "relational":
            if len(self.scopes) > limits.NESTING:
                raise ClcentroidError(f"relational attributes nest more than {limits.NESTING} deep")
            self.scopes.append({})

    def table(self) -> Instances:
        if not (attributes := [attribute for attribute, _ in self.scopes[0].values()]):
            raise ClcentroidError("no @attribute is declared before @data")
        if len(self.scopes) > 1:
            raise ClcentroidError(f"relational attribute {quoted(attributes[-1].name)} has no @end")
        table = Instances(attributes, relationname=self.relation)
        return table.with_class(str(self.outputs[0])) if len(self.outputs) == 1 else table


def _attribute(tokens: list[Token]) -> Attribute:
    if not tokens or not isinstance(name := tokens[0], str):
        raise ClcentroidError("@attribute needs a name")
    if len(tokens) == 1:
        raise ClcentroidError(f"attribute {quoted(name)} has no type")
    kind, *rest = tokens[1:]
    if kind is Mark.OPEN:
        if Mark.CLOSE not in rest or Mark.OPEN in (labels := _before(Mark.CLOSE, rest)):
            raise ClcentroidError(f"the labels of {quoted(name)} need a closing brace on this line")
        return Attribute(name, "nominal", tuple(str(t) for t in labels if t is not Mark.COMMA))
    word = str(kind).lower()
    if _NUMERIC_TYPE.fullmatch(word):  # a range may follow; like Weka, we do not enforce it
        return Attribute(name)
    if word == "date" and (form := [t for t in _before(Mark.OPEN, rest) if isinstance(t, str)]):
        return Attribute(name, "date", date_format=date_pattern(" ".join(form)).pattern)
    if word in ("date", "string", "relational"):
        return Attribute(name, cast(AttributeType, word))
    cause = f"attribute {quoted(name)} has the unknown type {quoted(str(kind))}"
    raise ClcentroidError(f"{cause}; put a name that has spaces in quotes" if rest else cause)


def parse_lines(
    text: str, attributes: Sequence[Attribute], source: str = "", first_line: int = 1
) -> Instances:
    """Dense or sparse rows. With a `source`, an error is placed at its line."""
    lines, rows, weights, is_sparse = text.split("\n"), [], [], False
    for offset, line in enumerate(lines):
        try:
            tokens = tokenize(line)
            words: list[Token] = [token for token in tokens if token is not Mark.COMMA]
            if not words:
                continue
            weights.append(_take_weight(words))
            if words[0] is Mark.OPEN:
                cells, is_sparse = _sparse_cells(words, len(attributes)), True
            else:
                cells = dict(enumerate(_dense_cells(words, tokens, len(attributes))))
            rows.append({i: parse_token(attributes[i], token) for i, token in cells.items()})
        except ClcentroidError as error:
            if not source:
                raise
            is_unfinished = offset == len(lines) - 1
            hint = "; the file looks cut off, as its last line has no end" if is_unfinished else ""
            raise located(source, first_line + offset, f"{error}{hint}") from None
    if is_sparse:
        return Instances(attributes, columns_of_rows(attributes, rows), weights=weights)
    columns = [column_of(own, [row[i] for row in rows]) for i, own in enumerate(attributes)]
    return Instances(attributes, columns, weights=weights)


def _take_weight(words: list[Token]) -> float:
    """Remove a final `{weight}`."""
    if len(words) < 4 or words[-3] is not Mark.OPEN or words[-1] is not Mark.CLOSE:
        return 1.0
    weight = to_number(word := str(words[-2]))
    if weight is None or not 0 <= weight < math.inf:
        raise ClcentroidError(f"a row's weight must be a number, 0 or more, not {quoted(word)}")
    del words[-3:]
    return weight


def _dense_cells(words: list[Token], tokens: list[Token], expected: int) -> list[Token]:
    """Commas are blanks, as in Weka. Only in a row that lacks values is an empty field one."""
    if len(words) < expected:
        fields = tokens if Mark.OPEN in words else _before(Mark.OPEN, tokens)  # less the weight
        words = [
            Mark.MISSING if token is Mark.COMMA else token
            for previous, token in pairwise([Mark.COMMA, *fields])
            if token is not Mark.COMMA or previous is Mark.COMMA
        ]
    if len(words) < expected:
        raise ClcentroidError(f"the row has {len(words)} of {expected} values")
    if len(words) > expected:
        is_spaced = 0 < tokens.count(Mark.COMMA) < expected
        hint = "; put a value that has spaces in quotes" if is_spaced else ""
        raise ClcentroidError(f"the row has {len(words)} values for {expected} attributes{hint}")
    return words


def _sparse_cells(words: list[Token], count: int) -> dict[int, Token]:
    if words[-1] is not Mark.CLOSE or len(words) % 2:
        raise ClcentroidError("a sparse row needs pairs of index and value, and then a '}'")
    cells: dict[int, Token] = {}
    for word, value in zip(map(str, words[1:-1:2]), words[2:-1:2], strict=True):
        if not (word.isdecimal() and len(word) <= INDEX_DIGITS and int(word) < count):
            raise ClcentroidError(f"sparse indices run from 0 to {count - 1}, not {quoted(word)}")
        if (index := int(word)) in cells:
            raise ClcentroidError(f"the sparse index {index} appears twice")
        cells[index] = value
    return cells


def parse_token(attribute: Attribute, token: Token) -> Any:
    """The value as its column stores it, or None if it is missing."""
    if token is Mark.MISSING:
        return None
    if isinstance(token, Mark):
        raise ClcentroidError(f"unexpected '{token}' as the value of {quoted(attribute.name)}")
    if attribute.type != "relational":
        return parse_value(attribute, token)
    try:
        return parse_lines(token.replace("\r", "\n"), attribute.attributes).with_class(None)
    except ClcentroidError as error:
        raise ClcentroidError(f"inside {quoted(attribute.name)}: {error}") from None


def column_of(attribute: Attribute, values: Sequence[Any]) -> Column:
    """Of values from `parse_token`."""
    missing = MISSING_VALUES[attribute.type]
    return np.fromiter((missing.item() if one is None else one for one in values), missing.dtype)
