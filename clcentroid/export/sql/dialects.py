"""All that differs between the databases: limits, spellings, and how a result joins its row."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from clcentroid.data.columns.values import NO_NUMBER
from clcentroid.export.job import Formula
from clcentroid.export.spellings import NUMBER_TEXT

ROW = "clcentroid_row"  # the number of an input row
NUMBERED = "clcentroid_rows"  # the table with those numbers


class Dialect:
    """Unless `numbers_rows`, the stages run once for each row of `data`, which they can see."""

    title: str
    advice: str
    takes_dates: str
    most_columns: int
    most_bytes = 10**9  # of a statement
    name_rule = "ignores case"
    numbers_rows = False
    has_numbers_for_truths = False
    labels_at_once = 16  # in `looked_up`; more are bisected

    double, collation = "DOUBLE PRECISION", '"C"'
    least, greatest = "least", "greatest"
    character, code_point, find = "chr", "unicode", "strpos"

    # Templates, for `str.format`.
    as_number = "nullif(CAST({0} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
    as_date: str
    has_number_type: str
    is_number_text = f"{{0}} ~ '^{NUMBER_TEXT}$'"
    lower = f"translate({{0}}, '{ascii_uppercase}', '{ascii_lowercase}')"  # whatever the locale
    each_character: str  # the text {0}, with {1} for each character c. Printable ASCII may stay
    label, array = "{}", "'[{}]'"
    result = "result.{}"  # a column of the stage `answer`
    select: str  # the whole statement

    def name_key(self, name: str) -> bytes:
        """Names with the same key are one name to the database."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        """A carriage return is spelled out, since reading the file as text would change it."""
        quoted = "'" + text.replace("'", "''") + "'"
        return quoted.replace("\r", f"' || {self.character}(13) || '")

    def number(self, number: float) -> str:
        """The exponent keeps it from being taken for an integer, or in DuckDB for a DECIMAL."""
        text = repr(float(number)).removesuffix(".0")
        text += "e0" * ("e" not in text)
        return f"({text})" if text[0] == "-" else text

    def boundary(self, number: float) -> str:
        """A number that must be read without any error."""
        return self.number(number)

    def formula(self, text: str) -> Any:
        known = {
            np.log: "ln({})",
            np.power: "power({}, {})",
            np.abs: "abs({})",
            np.rint: "round({})",
        }
        known |= {np.minimum: self.least + "({}, {})", np.maximum: self.greatest + "({}, {})"}
        known[np.exp] = f"exp({self.greatest}({{}}, -600))"  # PostgreSQL fails on underflow
        return Formula(known, self.boundary, text)

    def looked_up(self, text: str, table: Mapping[str, object]) -> str:
        """NULL unless the text is one of the table's keys."""
        branches = (f"WHEN {self.label.format(self.text(k))} THEN {v}" for k, v in table.items())
        return f"CASE {text} COLLATE {self.collation} {' '.join(branches)} END"

    def rows(self, kinds: str, lines: Sequence[Sequence[float]]) -> str:
        """A query for a table of constants. `kinds` is as for `Stages.constants`.

        It has a string for each column, which is read far faster than as many literals.
        """
        columns = []
        for kind, values in zip(kinds, zip(*lines, strict=True), strict=True):
            listed = self.array.format(",".join(map(_integer if kind == "i" else repr, values)))
            columns.append(f"unnest(CAST({listed} AS {'INT' if kind == 'i' else self.double}[]))")
        return "SELECT\n" + ",\n".join(columns)

    def packed(self, columns: Sequence[str]) -> str:
        """The columns of the stage `answer`, as `result` reads them."""
        return "*"


class Sqlite(Dialect):
    title = "SQLite"
    advice = (
        "It needs SQLite 3.35 or later with the math and JSON functions, which some builds "
        "leave out; try SELECT exp(1), json(1)."
    )
    takes_dates = "ISO 8601 text, or a number of milliseconds since 1970-01-01"
    most_columns = 2000
    has_numbers_for_truths = True

    double, collation = "REAL", "BINARY"
    least, greatest = "min", "max"
    character, find = "char", "instr"

    # Any column may hold text. A SELECT has no way to raise an error, but a bad JSON path is one.
    _NUMBER = "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL)"
    _MISSING = ", ".join(sorted({f"'{word.lower()}'" for word in NO_NUMBER}))
    _REFUSAL = f"WHEN {{0}} NOTNULL AND lower(trim({{0}})) NOT IN ({_MISSING}) THEN json_type('0',"
    as_number = f"{_NUMBER}\n    {_REFUSAL} 'a number is needed, not ' || {{0}}) END"
    as_date = (
        f"{_NUMBER} WHEN julianday({{0}}) THEN round((julianday({{0}}) - 2440587.5) * 86400000)"
        f"\n    {_REFUSAL} 'an ISO 8601 date is needed, not ' || {{0}}) END"
    )
    has_number_type = "typeof({0}) IN ('integer', 'real')"
    is_number_text = (  # there are no regular expressions, but JSON's numbers are nearly the same
        "{0} NOT GLOB '*[^0-9.e+-]*' AND {0} NOT GLOB '*e[0-9]*' AND {0} NOT GLOB '*e?????*' AND "
        "{0} NOT GLOB '+-*' AND json_valid(replace(substr({0}, 1 + ({0} GLOB '+*')), '.', '.0'))"
    )
    lower = "lower({0})"
    each_character = """CASE WHEN {0} GLOB '*[^ -~]*' THEN
    (WITH RECURSIVE spelling(done, c, rest) AS (SELECT '', ' ', {0} UNION ALL
    SELECT done || {1}, substr(rest, 1, 1), substr(rest, 2) FROM spelling WHERE c <> '')
    SELECT done FROM spelling WHERE c = '') ELSE {0} END"""
    label = "substr({}, 1)"  # many bare literals would take quadratic time to compile
    result = "json_extract(result.value, '$.{}')"
    # There is no LATERAL, but json_each serves as one.
    select = "SELECT data.*,\n{outputs}\nFROM {table} AS data, json_each((\n{answer}\n)) AS result"

    def boundary(self, number: float) -> str:
        """SQLite may misread a decimal fraction's last bit, but it divides integers exactly."""
        sign, digits, exponent = Decimal(repr(float(number))).as_tuple()
        whole = int("".join(map(str, digits))) * (-1) ** sign
        if number % 1 == 0 and abs(number) < 10**15:
            return self.number(number)
        if abs(whole) < 2**53 and -15 <= int(exponent) < 0:
            return f"({whole} / 1e{-int(exponent)})"
        power = max(math.frexp(number)[1] - 53, -1074)
        return f"({int(math.ldexp(number, -power))} * power(2, {power}))"

    def rows(self, kinds: str, lines: Sequence[Sequence[float]]) -> str:
        spellers = [{"i": _integer, "d": repr, "b": self.boundary}[kind] for kind in kinds]
        spelled = (", ".join(s(x) for s, x in zip(spellers, line, strict=True)) for line in lines)
        return "VALUES\n" + ",\n".join(f"({line})" for line in spelled)

    def packed(self, columns: Sequence[str]) -> str:
        """As JSON, in groups that keep the expression shallow. quote() loses no digit."""
        members = [f"""'"{column}":' || lower(quote({column}))""" for column in columns]
        comma = " || ',' || "
        groups = (comma.join(members[first : first + 32]) for first in range(0, len(members), 32))
        return "'[{' || " + comma.join(f"({group})" for group in groups) + " || '}]'"


class DuckDb(Dialect):
    title = "DuckDB"
    advice = "NaN counts as missing too."
    takes_dates = "a DATE or TIMESTAMP"
    most_columns = 10_000
    numbers_rows = True
    labels_at_once = 1024

    as_date = "epoch_us({0}) / 1e3"
    has_number_type = "typeof({0}) ~ '[A-Z]*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*'"
    each_character = "array_to_string([{1} FOR c IN string_split({0}, '')], '')"
    select = (
        f"WITH {NUMBERED} AS MATERIALIZED (\n"
        f"SELECT *, row_number() OVER () AS {ROW} FROM {{table}})\n"
        f"SELECT data.* EXCLUDE ({ROW}),\n{{outputs}}\nFROM {NUMBERED} AS data JOIN (\n{{answer}}\n"
        f") AS result ON result.{ROW} = data.{ROW} ORDER BY data.{ROW}"
    )

    def looked_up(self, text: str, table: Mapping[str, object]) -> str:
        """A CASE would work the text out again for each key."""
        keys, values = ", ".join(map(self.text, table)), ", ".join(map(str, table.values()))
        return f"([{values}])[list_position([{keys}], {text} COLLATE {self.collation})]"


class Postgres(Dialect):
    title = "PostgreSQL"
    advice = (
        "NaN counts as missing too. It needs PostgreSQL 12 or later. "
        "Run SET jit = off first, or compiling the query may take longer than running it."
    )
    takes_dates = "a date, timestamp or timestamptz"
    most_columns = 1600
    _NAME_BYTES = 63
    name_rule = f"keeps the first {_NAME_BYTES} bytes of a name"

    code_point = "ascii"

    as_date = "CAST(extract(epoch FROM {0}) * 1000 AS DOUBLE PRECISION)"
    has_number_type = "pg_typeof({0})::TEXT ~ '^(smallint|integer|bigint|real|double|numeric)'"
    each_character = """CASE WHEN {0} IS NOT NULL THEN array_to_string(ARRAY(SELECT {1} FROM
    unnest(string_to_array({0}, NULL)) WITH ORDINALITY AS spelling(c, n) ORDER BY n), '') END"""
    array = "'{{{}}}'"
    select = "SELECT data.*,\n{outputs}\nFROM {table} AS data, LATERAL (\n{answer}\n) AS result"

    def name_key(self, name: str) -> bytes:
        return name.encode()[: self._NAME_BYTES].decode(errors="ignore").encode()

    def text(self, text: str) -> str:
        """The same whether or not the server takes a backslash for an escape."""
        escaped = text.replace("\\", r"\\").replace("\r", r"\r")
        return "E" * (escaped != text) + super().text(escaped)


DIALECTS = {"sqlite": Sqlite(), "duckdb": DuckDb(), "postgres": Postgres()}


def _integer(number: float) -> str:
    return str(int(number))
