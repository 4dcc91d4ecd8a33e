"""A query as a chain of named stages, and expressions that stay shallow at any size."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.errors import ClcentroidError
from clcentroid.export.sql.dialects import ROW, Dialect

_BRANCHES = 16  # of a CASE
_ADDENDS = 32  # within one pair of brackets


class Stages:
    """Each stage is read only once, since SQLite would work it out again for every reader."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._key = [ROW] * dialect.numbers_rows
        self._parts: list[str] = []

    def __str__(self) -> str:
        return "WITH RECURSIVE\n" + ",\n".join(self._parts)

    @property
    def window(self) -> str:
        """Over all that belongs to one input row."""
        return f"OVER (PARTITION BY {ROW})" if self._key else "OVER ()"

    def constants(self, name: str, columns: Sequence[str], kinds: str, lines: ArrayLike) -> None:
        """`kinds` has a letter for each column: i for integers, d for doubles, b for boundaries."""
        query = self.dialect.rows(kinds, np.asarray(lines, np.float64).tolist())
        self._add(name, columns, query)

    def add(
        self,
        name: str,
        columns: Mapping[str, str],
        source: str,
        groups: Sequence[str] | None = None,
    ) -> None:
        """Empty `groups` make one group of each input row."""
        query = self._select(columns.values(), source)
        if groups is not None and (keys := [*self._key, *groups]):
            query += f"\nGROUP BY {', '.join(keys)}"
        self._add(name, [*self._key, *columns], query)

    def add_recursive(
        self, name: str, first: Mapping[str, str], source: str, then: Iterable[str], step: str
    ) -> None:
        query = f"{self._select(first.values(), source)}\nUNION ALL\n{self._select(then, step)}"
        self._add(name, [*self._key, *first], query)

    def _select(self, columns: Iterable[str], source: str) -> str:
        listed = ",\n  ".join([*self._key, *columns]) or "1"
        return f"SELECT {listed}" + f"\nFROM {source}" * bool(source)

    def _add(self, name: str, columns: Sequence[str], query: str) -> None:
        check_columns(self.dialect, len(columns), "a step of this model")
        names = f"({', '.join(columns)})" if columns else ""
        # Inlined, a stage's expressions would be copied into each of their uses.
        self._parts.append(f"{name}{names} AS MATERIALIZED (\n{query})")


def check_columns(dialect: Dialect, count: int, what: str) -> None:
    if count > dialect.most_columns:
        raise ClcentroidError(
            f"{what} needs {count:,} columns, but {dialect.title} allows {dialect.most_columns:,}"
        )


def bisected(tests: Sequence[str], values: Sequence[str]) -> str:
    """The value of the first test that holds, or else the last. Once one holds, all later do."""
    if not tests:
        return values[0]
    step = -(-len(values) // _BRANCHES)
    *groups, last = (
        bisected(tests[first : min(first + step, len(values)) - 1], values[first : first + step])
        for first in range(0, len(values), step)
    )
    branches = (f"WHEN {t} THEN {v}" for t, v in zip(tests[step - 1 :: step], groups, strict=True))
    return "CASE " + "\n    ".join(branches) + f"\n    ELSE {last} END"


def chosen(index: str, values: Sequence[str]) -> str:
    return bisected([f"{index} <= {place}" for place in range(len(values) - 1)], values)


def total(addends: Sequence[str]) -> str:
    if len(addends) <= _ADDENDS:
        return " + ".join(addends)
    firsts = range(0, len(addends), _ADDENDS)
    return total([f"({total(addends[first : first + _ADDENDS])})" for first in firsts])
