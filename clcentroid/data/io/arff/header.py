"""Reading an ARFF file as far as `@data`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import cast

from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute, AttributeType
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.io.text import Block
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, located, quoted

_NUMERIC_TYPE = re.compile(r"(numeric|real|integer|continuous)(\[.*)?", re.IGNORECASE)
_STATEMENT = re.compile(rb"^[ \t]*+[^%\n].*\n?", re.MULTILINE)
_DATA_KEYWORD = re.compile(r"\s*@data(?![^\s%{])", re.IGNORECASE)


class Mark(Enum):
    """Tokens with a meaning of their own. The same characters in quotes are plain text."""

    COMMA = ","
    OPEN = "{"
    CLOSE = "}"
    MISSING = "?"
    COMMENT = "%"


Token = str | Mark

_MARKS = {mark.value: mark for mark in Mark}
_WORD = r"""[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*+|'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
_TOKEN = re.compile(rf"""{_WORD}|%.*|[,{{}}'"]""")  # a lone quote was never closed
COMMENTED = re.compile(rf"""(?m)^((?:{_WORD}|[^%'"\n])*+%).*""".encode())
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}


def tokenize(line: str, keep_comment: bool = False) -> list[Token]:
    """The tokens of one line, unquoted."""
    words = _TOKEN.findall(line)
    if words and words[-1][0] == "%":
        words[-1:] = ["%"] if keep_comment else []
    if "'" in words or '"' in words:
        raise ClcentroidError("a quote is opened and never closed")
    return [_unquote(word) if word[0] in "'\"" else _MARKS.get(word, word) for word in words]


def text_of(token: Token) -> str:
    return token if isinstance(token, str) else token.value


def show(token: Token) -> str:
    return quoted(text_of(token))


def _unquote(word: str) -> str:
    return _ESCAPE.sub(_unescape, word[1:-1]) if "\\" in word else word[1:-1]


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _UNESCAPED.get(code, code)


@dataclass
class _Scope:
    """The attributes of the file, or of one relational attribute, with their lines."""

    name: str
    attributes: list[Attribute] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)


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
    def __init__(self) -> None:
        self.scopes = [_Scope("data")]
        self.outputs: list[Token] = []
        self.count = 0

    def add(self, tokens: list[Token], line: int) -> None:
        keyword = tokens[0].lower() if isinstance(tokens[0], str) else ""
        if keyword == "@relation":
            self.scopes[0].name = " ".join(word for word in tokens[1:] if isinstance(word, str))
        elif keyword == "@attribute":
            self._add_attribute(_attribute(tokens[1:]), line)
        elif keyword == "@end" and len(self.scopes) > 1:
            inner = self.scopes.pop()
            if not inner.attributes:
                raise ClcentroidError(f"relational attribute {quoted(inner.name)} is empty")
            outer = self.scopes[-1].attributes
            outer[-1] = replace(outer[-1], attributes=tuple(inner.attributes))
        elif keyword in ("@output", "@outputs"):  # KEEL's dialect names the class
            self.outputs = tokens[1:]
        elif keyword not in ("@input", "@inputs"):
            raise ClcentroidError(f"expected @relation, @attribute or @data, not {show(tokens[0])}")

    def table(self) -> Instances:
        scope = self.scopes[-1]
        if len(self.scopes) > 1:
            raise ClcentroidError(f"relational attribute {quoted(scope.name)} has no @end")
        if not scope.attributes:
            raise ClcentroidError("no @attribute is declared before @data")
        table = Instances(scope.attributes, relationname=scope.name)
        return table.with_class(str(self.outputs[0])) if len(self.outputs) == 1 else table

    def _add_attribute(self, attribute: Attribute, line: int) -> None:
        scope = self.scopes[-1]
        if attribute.name in scope.lines:
            raise ClcentroidError(
                f"attribute {quoted(attribute.name)} is already declared "
                f"on line {scope.lines[attribute.name]}"
            )
        self.count += 1
        limits.check_attributes(self.count)
        scope.lines[attribute.name] = line
        scope.attributes.append(attribute)
        if attribute.type == "relational":
            if len(self.scopes) > limits.NESTING:
                raise ClcentroidError(f"relational attributes nest more than {limits.NESTING} deep")
            self.scopes.append(_Scope(attribute.name))


def _attribute(tokens: list[Token]) -> Attribute:
    if not tokens or not isinstance(name := tokens[0], str):
        raise ClcentroidError("@attribute needs a name")
    if len(tokens) == 1:
        raise ClcentroidError(f"attribute {quoted(name)} has no type")
    kind, *rest = tokens[1:]
    if kind is Mark.OPEN:
        return Attribute(name, "nominal", _labels(name, rest))
    word = kind.lower() if isinstance(kind, str) else ""
    if _NUMERIC_TYPE.fullmatch(word):  # a range may follow; like Weka, we do not enforce it
        return Attribute(name)
    if word in ("string", "relational"):
        return Attribute(name, cast(AttributeType, word))
    if word == "date":
        return _date(name, rest)
    hint = "; put a name that has spaces in quotes" if rest else ""
    raise ClcentroidError(f"attribute {quoted(name)} has the unknown type {show(kind)}{hint}")


def _date(name: str, rest: list[Token]) -> Attribute:
    words = rest[: rest.index(Mark.OPEN)] if Mark.OPEN in rest else rest
    if not words:
        return Attribute(name, "date")
    pattern = date_pattern(" ".join(word for word in words if isinstance(word, str)))
    return Attribute(name, "date", date_format=pattern.pattern)


def _labels(name: str, tokens: list[Token]) -> tuple[str, ...]:
    inside = tokens[: tokens.index(Mark.CLOSE)] if Mark.CLOSE in tokens else [Mark.OPEN]
    if Mark.OPEN in inside:
        raise ClcentroidError(f"the labels of {quoted(name)} need a closing brace on this line")
    return tuple(text_of(token) for token in inside if token is not Mark.COMMA)
