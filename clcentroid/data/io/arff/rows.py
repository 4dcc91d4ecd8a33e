"""The general parser for ARFF rows: dense or sparse, weighted, quoted, commented.

It defines what a file means. `bulk` and `sparse_bulk` are faster ways to the same result for
plain rows.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.columns.sparse_columns import columns_of_rows
from clcentroid.data.columns.values import parse_value, to_number
from clcentroid.data.io.arff.header import Mark, Token, show, tokenize
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted

Cells = Iterable[tuple[int, Token]]


class RowParser:
    """Collects rows line by line. Its errors give the cause; the caller knows the line."""

    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self._attributes = attributes
        self._rows: list[dict[int, Any]] = []
        self._is_sparse = False
        self._weights: list[float] = []

    def add(self, line: str) -> None:
        tokens = tokenize(line)
        words: list[Token] = [token for token in tokens if token is not Mark.COMMA]
        if not words:
            return
        weight = take_weight(words)
        cells = self._sparse(words) if words[0] is Mark.OPEN else self._dense(words, tokens)
        self._is_sparse |= words[0] is Mark.OPEN
        self._rows.append({index: self._value(index, token) for index, token in cells})
        self._weights.append(weight)

    def table(self) -> Instances:
        columns: Sequence[Column]
        if self._is_sparse:
            columns = columns_of_rows(self._attributes, self._rows)
        else:
            columns = list(map(self._column, range(len(self._attributes))))
        return Instances(self._attributes, columns, weights=self._weights)

    def _value(self, index: int, token: Token) -> Any:
        return None if token is Mark.MISSING else parse_token(self._attributes[index], token)

    def _column(self, index: int) -> Column:
        column = missing_column(self._attributes[index], len(self._rows))
        for number, row in enumerate(self._rows):
            if row[index] is not None:
                column[number] = row[index]
        return column

    def _dense(self, words: list[Token], tokens: list[Token]) -> Cells:
        """Commas are blanks, as in Weka. Only in a row that lacks values is an empty field one."""
        expected = len(self._attributes)
        if len(words) == expected:
            return enumerate(words)
        values: list[Token] = []
        previous: Token = Mark.COMMA
        if Mark.OPEN in tokens and Mark.OPEN not in words:  # the weight
            tokens = tokens[: tokens.index(Mark.OPEN)]
        for token in tokens:
            if token is not Mark.COMMA:
                values.append(token)
            elif previous is Mark.COMMA and len(words) < expected:
                values.append(Mark.MISSING)
            previous = token
        if len(values) < expected:
            raise ClcentroidError(f"the row has {len(values)} of {expected} values")
        if len(values) > expected:
            spaced = 0 < tokens.count(Mark.COMMA) < expected
            hint = "; put a value that has spaces in quotes" if spaced else ""
            raise ClcentroidError(
                f"the row has {len(values)} values for {expected} attributes{hint}"
            )
        return enumerate(values)

    def _sparse(self, tokens: list[Token]) -> Cells:
        if tokens[-1] is not Mark.CLOSE:
            raise ClcentroidError("a sparse row must end with '}'")
        words = tokens[1:-1]
        if len(words) % 2:
            raise ClcentroidError("a sparse row needs pairs of index and value")
        cells: dict[int, Token] = {}
        for word, value in zip(words[::2], words[1::2], strict=True):
            is_index = isinstance(word, str) and word.isdecimal() and len(word) < 10
            index = int(str(word)) if is_index else -1
            if not 0 <= index < len(self._attributes):
                last = len(self._attributes) - 1
                raise ClcentroidError(f"sparse indices run from 0 to {last}, not {show(word)}")
            if index in cells:
                raise ClcentroidError(f"the sparse index {index} appears twice")
            cells[index] = value
        return cells.items()


def parse_token(attribute: Attribute, token: Token) -> Any:
    """The stored form of a token that is not the missing mark."""
    if not isinstance(token, str):
        raise ClcentroidError(f"unexpected {show(token)} as the value of {quoted(attribute.name)}")
    if attribute.type != "relational":
        return parse_value(attribute, token)
    lines = token.replace("\r", "\n").split("\n")
    bag = RowParser(attribute.attributes)
    try:
        for line in lines:
            bag.add(line)
    except ClcentroidError as error:
        raise ClcentroidError(f"inside {quoted(attribute.name)}: {error}") from None
    return bag.table().with_class(None)


def take_weight(tokens: list[Token]) -> float:
    """Remove a final `{weight}` from tokens without commas."""
    if len(tokens) < 4 or tokens[-3] is not Mark.OPEN or tokens[-1] is not Mark.CLOSE:
        return 1.0
    word = tokens[-2]
    weight = to_number(word) if isinstance(word, str) else None
    if weight is None or not 0 <= weight < math.inf:
        raise ClcentroidError(f"a row's weight must be a number, 0 or more, not {show(word)}")
    del tokens[-3:]
    return weight
