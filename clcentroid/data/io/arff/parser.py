"""The general parser of ARFF, which defines what a file means: its tokens, header and rows."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, cast

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, AttributeType, Column, missing_column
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

_MARKS = {mark.value: mark for mark in Mark}
_WORD = r"""[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*+|'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
_TOKEN = re.compile(rf"""{_WORD}|%.*|[,{{}}'"]""")  # a lone quote was never closed
COMMENTED = re.compile(rf"""(?m)^((?:{_WORD}|[^%'"\n])*+%).*""".encode())
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
INDEX_DIGITS = 9  # the most, in a sparse row
_NUMERIC_TYPE = re.compile(r"(numeric|real|integer|continuous)(\[.*)?", re.IGNORECASE)
_STATEMENT = re.compile(rb"^[ \t]*+[^%\n].*\n?", re.MULTILINE)
_DATA_KEYWORD = re.compile(r"\s*@data(?![^\s%{])", re.IGNORECASE)


def tokenize(line: str, keep_comment: bool = False) -> list[Token]:
    """The tokens of one line, unquoted."""
    words = _TOKEN.findall(line)
    if words and words[-1][0] == "%":
        words[-1:] = ["%"] if keep_comment else []
    if "'" in words or '"' in words:
        raise ClcentroidError("a quote is opened and never closed")
    return [_unquote(word) if word[0] in "'\"" else _MARKS.get(word, word) for word in words]


def _unquote(word: str) -> str:
    return _ESCAPE.sub(_unescape, word[1:-1]) if "\\" in word else word[1:-1]


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _UNESCAPED.get(code, code)


def read_header(blocks: Iterator[Block], source: str) -> tuple[Instances, list[Block]]:
    """A table without rows, and what the blocks that were taken hold after `@data`."""
    declarations, number = _Declarations(), 1
    for block in blocks:
        for number, line in _statements(block):
            try:
                if keyword := _DATA_KEYWORD.match(line):
                    table = declarations.table()
                    table.source = source
                    same_line = line[keyword.end() :]
                    rest = [Block(same_line.encode(), number, 1)] if same_line.strip() else []
                    return table, [*rest, block.from_line(number + 1)]
                if tokens := tokenize(line):
                    declarations.add(tokens, number)
            except ClcentroidError as error:
                raise located(source, number, error) from None
        number = block.line + block.lines - block.text.endswith(b"\n")
    raise located(source, number, "the file ends before @data")


def _statements(block: Block) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, with their numbers."""
    number, counted = block.line, 0
    for found in _STATEMENT.finditer(block.text):
        number, counted = number + block.text.count(b"\n", counted, found.start()), found.start()
        yield number, found[0].decode()


class _Declarations:
    """The header so far. A relational attribute opens a scope, which lasts until its `@end`."""

    def __init__(self) -> None:
        self.relation, self.count = "data", 0
        self.outputs: list[Token] = []
        self.scopes: list[dict[str, tuple[Attribute, int]]] = [{}]  # by name, with their lines

    def add(self, tokens: list[Token], line: int) -> None:
        keyword = str(tokens[0]).lower()
        if keyword == "@relation":
            self.relation = _joined_words(tokens[1:])
        elif keyword == "@attribute":
            self._add_attribute(_attribute(tokens[1:]), line)
        elif keyword == "@end" and len(self.scopes) > 1:
            inner = tuple(attribute for attribute, _ in self.scopes.pop().values())
            name, (outer, line) = self.scopes[-1].popitem()
            if not inner:
                raise ClcentroidError(f"relational attribute {quoted(name)} is empty")
            self.scopes[-1][name] = replace(outer, attributes=inner), line
        elif keyword in ("@output", "@outputs"):  # KEEL's dialect names the class
            self.outputs = tokens[1:]
        elif keyword not in ("@input", "@inputs"):
            found = quoted(str(tokens[0]))
            raise ClcentroidError(f"expected @relation, @attribute or @data, not {found}")

    def table(self) -> Instances:
        if len(self.scopes) > 1:
            name = list(self.scopes[-2])[-1]
            raise ClcentroidError(f"relational attribute {quoted(name)} has no @end")
        if not (attributes := [attribute for attribute, _ in self.scopes[0].values()]):
            raise ClcentroidError("no @attribute is declared before @data")
        table = Instances(attributes, relationname=self.relation)
        return table.with_class(str(self.outputs[0])) if len(self.outputs) == 1 else table

    def _add_attribute(self, attribute: Attribute, line: int) -> None:
        scope, name = self.scopes[-1], attribute.name
        if name in scope:
            cause = f"attribute {quoted(name)} is already declared on line {scope[name][1]}"
            raise ClcentroidError(cause)
        self.count += 1
        limits.check_attributes(self.count)
        scope[name] = attribute, line
        if attribute.type == "relational":
            if len(self.scopes) > limits.NESTING:
                raise ClcentroidError(f"relational attributes nest more than {limits.NESTING} deep")
            self.scopes.append({})


def _attribute(tokens: list[Token]) -> Attribute:
    if not tokens or not isinstance(name := tokens[0], str):
        raise ClcentroidError("@attribute needs a name")
    if len(tokens) == 1:
        raise ClcentroidError(f"attribute {quoted(name)} has no type")
    kind, *rest = tokens[1:]
    if kind is Mark.OPEN:
        labels = _before(Mark.CLOSE, rest)
        if Mark.CLOSE not in rest or Mark.OPEN in labels:
            raise ClcentroidError(f"the labels of {quoted(name)} need a closing brace on this line")
        return Attribute(name, "nominal", tuple(str(t) for t in labels if t is not Mark.COMMA))
    word = str(kind).lower()
    if _NUMERIC_TYPE.fullmatch(word):  # a range may follow; like Weka, we do not enforce it
        return Attribute(name)
    if word == "date" and (form := _before(Mark.OPEN, rest)):
        return Attribute(name, "date", date_format=date_pattern(_joined_words(form)).pattern)
    if word in ("date", "string", "relational"):
        return Attribute(name, cast(AttributeType, word))
    cause = f"attribute {quoted(name)} has the unknown type {quoted(str(kind))}"
    raise ClcentroidError(f"{cause}; put a name that has spaces in quotes" if rest else cause)


def _before(mark: Mark, tokens: list[Token]) -> list[Token]:
    return tokens[: tokens.index(mark)] if mark in tokens else tokens


def _joined_words(tokens: list[Token]) -> str:
    return " ".join(token for token in tokens if isinstance(token, str))


def parse_lines(
    text: str, attributes: Sequence[Attribute], source: str = "", first_line: int = 1
) -> Instances:
    """Dense or sparse rows. With a `source`, an error is placed at its line."""
    lines = text.split("\n")
    rows, weights, is_sparse = [], [], False
    for offset, line in enumerate(lines):
        try:
            tokens = tokenize(line)
            words: list[Token] = [token for token in tokens if token is not Mark.COMMA]
            if not words:
                continue
            weights.append(take_weight(words))
            if words[0] is Mark.OPEN:
                cells, is_sparse = _sparse_cells(words, len(attributes)), True
            else:
                cells = dict(enumerate(_dense_cells(words, tokens, len(attributes))))
            rows.append({i: parse_token(attributes[i], token) for i, token in cells.items()})
        except ClcentroidError as error:
            if not source:
                raise
            unfinished = offset == len(lines) - 1
            hint = "; the file looks cut off, as its last line has no end" if unfinished else ""
            raise located(source, first_line + offset, f"{error}{hint}") from None
    if is_sparse:
        return Instances(attributes, columns_of_rows(attributes, rows), weights=weights)
    columns = [column_of(own, [row[i] for row in rows]) for i, own in enumerate(attributes)]
    return Instances(attributes, columns, weights=weights)


def _dense_cells(words: list[Token], tokens: list[Token], expected: int) -> list[Token]:
    """Commas are blanks, as in Weka. Only in a row that lacks values is an empty field one."""
    if len(words) < expected:
        fields = tokens if Mark.OPEN in words else _before(Mark.OPEN, tokens)  # less the weight
        words = [
            Mark.MISSING if token is Mark.COMMA else token
            for previous, token in zip([Mark.COMMA, *fields], fields, strict=False)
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
    if words[-1] is not Mark.CLOSE:
        raise ClcentroidError("a sparse row must end with '}'")
    if len(words) % 2:
        raise ClcentroidError("a sparse row needs pairs of index and value")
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
    if not isinstance(token, str):
        cause = f"unexpected {quoted(str(token))} as the value of {quoted(attribute.name)}"
        raise ClcentroidError(cause)
    if attribute.type != "relational":
        return parse_value(attribute, token)
    try:
        bag = parse_lines(token.replace("\r", "\n"), attribute.attributes)
    except ClcentroidError as error:
        raise ClcentroidError(f"inside {quoted(attribute.name)}: {error}") from None
    return bag.with_class(None)


def column_of(attribute: Attribute, values: Sequence[Any]) -> Column:
    """Of values from `parse_token`."""
    column = missing_column(attribute, len(values))
    for row, value in enumerate(values):
        if value is not None:
            column[row] = value
    return column


def take_weight(tokens: list[Token]) -> float:
    """Remove a final `{weight}` from tokens without commas."""
    if len(tokens) < 4 or tokens[-3] is not Mark.OPEN or tokens[-1] is not Mark.CLOSE:
        return 1.0
    weight = to_number(word := str(tokens[-2]))
    if weight is None or not 0 <= weight < math.inf:
        raise ClcentroidError(f"a row's weight must be a number, 0 or more, not {quoted(word)}")
    del tokens[-3:]
    return weight
