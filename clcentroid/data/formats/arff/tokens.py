"""Splitting a line of ARFF into tokens."""

import re
from enum import Enum

from clcentroid.errors import ClcentroidError, quoted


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
