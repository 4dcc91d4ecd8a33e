"""All that differs between the databases: spellings, limits, and how a result joins its row."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from string import ascii_lowercase, ascii_uppercase

from clcentroid.export.spellings import NUMBER_TEXT

ROW = "clcentroid_row"  # the number of an input row
NUMBERED = "clcentroid_rows"  # the table with those numbers


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Dialect:
    """Unless `numbers_rows`, the stages run once for each row of `data`, which they can see."""

    title: str
    advice: str
    takes_dates: str
    most_columns: int
    most_bytes = 10**9  # of a statement
    name_rule = "ignores case"
    numbers_rows = False
    double = "DOUBLE PRECISION"
    least, greatest = "least", "greatest"
    character, code_point, find = "chr", "unicode", "strpos"
    collation = '"C"'
    has_numbers_for_truths = False
    labels_at_once = 16  # in `looked_up`; more are bisected

    def name_key(self, name: str) -> bytes:
        """Names with the same key are one name to the database."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        """A carriage return is spelled out, since reading the file as text would change it."""
        return f" || {self.character}(13) || ".join(map(self._quoted, text.split("\r")))

    def number(self, number: float) -> str:
        text = repr(float(number)).removesuffix(".0")
        return f"({text})" if text[0] == "-" else text

    def boundary(self, number: float) -> str:
        """A number that must be read without any error."""
        return self.number(number)

    def as_number(self, column: str) -> str:
        return f"nullif(CAST({column} AS {self.double}), CAST('NaN' AS {self.double}))"

    def as_date(self, column: str) -> str:
        raise NotImplementedError

    def is_number(self, column: str) -> str:
        """By its type."""
        raise NotImplementedError

    def is_number_text(self, text: str) -> str:
        return f"{text} ~ '^{NUMBER_TEXT}$'"

    def each_character(self, text: str, changed: str) -> str:
        """The text with `changed`, an expression of c, in the place of each character c.

        That must leave printable ASCII as it is.
        """
        raise NotImplementedError

    def looked_up(self, text: str, table: Mapping[str, object]) -> str:
        """NULL unless the text is one of the table's keys."""
        branches = " ".join(f"WHEN {self.text(key)} THEN {one}" for key, one in table.items())
        return f"CASE {text} COLLATE {self.collation} {branches} END"

    def lower(self, text: str) -> str:
        """Of ASCII only, whatever the locale."""
        return f"translate({text}, '{ascii_uppercase}', '{ascii_lowercase}')"

    def rows(self, kinds: str, lines: Sequence[Sequence[float]]) -> str:
        """A query for a table of constants. `kinds` is as for `Stages.constants`."""
        raise NotImplementedError

    def result(self, column: str) -> str:
        return f"result.{column}"

    def select(self, table: str, stages: str, last: str, columns: list[str], outputs: str) -> str:
        """The statement, from the stages, the last one's name and its columns."""
        raise NotImplementedError

    def _quoted(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"


class Sqlite(Dialect):
    title = "SQLite"
    advice = (
        "It needs SQLite 3.35 or later with the math and JSON functions, which some builds "
        "leave out; try SELECT exp(1), json(1). Text that is not a number counts as missing "
        "in a column of numbers."
    )
    takes_dates = "ISO 8601 text, or a number of milliseconds since 1970-01-01"
    most_columns = 2000
    double = "REAL"
    least, greatest = "min", "max"
    character, find = "char", "instr"
    collation = "BINARY"
    has_numbers_for_truths = True

    def number(self, number: float) -> str:
        """Never an integer, whose division would differ."""
        return f"({float(number)!r})" if math.copysign(1, number) < 0 else repr(float(number))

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

    def as_number(self, column: str) -> str:
        return f"CASE WHEN CAST({column} AS NUMERIC) = {column} THEN CAST({column} AS REAL) END"

    def as_date(self, column: str) -> str:
        from_text = f"round((julianday({column}) - 2440587.5) * 86400000)"
        return f"coalesce({self.as_number(column)}, {from_text})"

    def is_number(self, column: str) -> str:
        return f"typeof({column}) IN ('integer', 'real')"

    def is_number_text(self, text: str) -> str:
        """SQLite has no regular expressions, but JSON's numbers are nearly the same."""
        never = "*[^0-9.e+-]*", "*e[0-9]*", "*e?????*", "+-*"
        unsigned = f"substr({text}, 1 + ({text} GLOB '+*'))"
        tests = [f"{text} NOT GLOB '{pattern}'" for pattern in never]
        return " AND ".join([*tests, f"json_valid(replace({unsigned}, '.', '.0'))"])

    def each_character(self, text: str, changed: str) -> str:
        return (
            f"CASE WHEN {text} NOT GLOB '*[^ -~]*' THEN {text} ELSE\n    "
            f"(WITH RECURSIVE spelling(done, c, rest) AS (SELECT '', ' ', {text} UNION ALL\n"
            f"    SELECT done || {changed}, substr(rest, 1, 1), substr(rest, 2) "
            "FROM spelling WHERE c <> '')\n    SELECT done FROM spelling WHERE c = '') END"
        )

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def rows(self, kinds: str, lines: Sequence[Sequence[float]]) -> str:
        spellers = [{"i": _integer, "d": repr, "b": self.boundary}[kind] for kind in kinds]
        spelled = (", ".join(s(x) for s, x in zip(spellers, line, strict=True)) for line in lines)
        return "VALUES\n" + ",\n".join(f"({line})" for line in spelled)

    def result(self, column: str) -> str:
        return f"json_extract(result.value, '$.{column}')"

    def select(self, table: str, stages: str, last: str, columns: list[str], outputs: str) -> str:
        """SQLite has no LATERAL, but json_each serves as one."""
        packed = f"'[{{' || {_joined(columns)} || '}}]'"
        return (
            f"SELECT data.*,\n{outputs}\nFROM {table} AS data CROSS JOIN json_each((\n"
            f"{stages}\nSELECT {packed} FROM {last}\n)) AS result"
        )


class DuckDb(Dialect):
    title = "DuckDB"
    advice = "NaN counts as missing too."
    takes_dates = "a DATE or TIMESTAMP"
    most_columns = 10_000
    numbers_rows = True
    double = "DOUBLE"
    labels_at_once = 1024

    def number(self, number: float) -> str:
        """Without an exponent it would be a DECIMAL."""
        text = repr(float(number)).removesuffix(".0")
        text += "e0" * ("e" not in text)
        return f"({text})" if text[0] == "-" else text

    def as_date(self, column: str) -> str:
        return f"epoch_us({column}) / 1e3"

    def is_number(self, column: str) -> str:
        return f"typeof({column}) ~ '[A-Z]*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*'"

    def each_character(self, text: str, changed: str) -> str:
        return f"array_to_string([{changed} FOR c IN string_split({text}, '')], '')"

    def looked_up(self, text: str, table: Mapping[str, object]) -> str:
        """A CASE would work the text out again for each key."""
        keys, values = ", ".join(map(self.text, table)), ", ".join(map(str, table.values()))
        return f"([{values}])[list_position([{keys}], {text} COLLATE {self.collation})]"

    def rows(self, kinds: str, lines: Sequence[Sequence[float]]) -> str:
        """A string for each column, which is read far faster than as many literals."""
        return "SELECT\n" + ",\n".join(
            f"unnest(CAST('[{_listed(kind, values)}]' AS {_array_type(kind, self.double)}))"
            for kind, values in zip(kinds, zip(*lines, strict=True), strict=True)
        )

    def select(self, table: str, stages: str, last: str, columns: list[str], outputs: str) -> str:
        numbered = f"SELECT *, row_number() OVER () AS {ROW} FROM {table}"
        return (
            f"WITH {NUMBERED} AS MATERIALIZED ({numbered})\n"
            f"SELECT data.* EXCLUDE ({ROW}),\n{outputs}\n"
            f"FROM {NUMBERED} AS data JOIN (\n{stages}\nSELECT * FROM {last}\n) AS result\n"
            f"ON result.{ROW} = data.{ROW} ORDER BY data.{ROW}"
        )


class Postgres(Dialect):
    title = "PostgreSQL"
    advice = (
        "NaN counts as missing too. It needs PostgreSQL 12 or later. "
        "Run SET jit = off first, or compiling the query may take longer than running it."
    )
    takes_dates = "a date, timestamp or timestamptz"
    most_columns = 1600
    code_point = "ascii"
    _NAME_BYTES = 63
    name_rule = f"keeps the first {_NAME_BYTES} bytes of a name"

    def name_key(self, name: str) -> bytes:
        return name.encode()[: self._NAME_BYTES].decode(errors="ignore").encode()

    def as_date(self, column: str) -> str:
        return f"CAST(extract(epoch FROM {column}) * 1000 AS {self.double})"

    def is_number(self, column: str) -> str:
        return (
            f"CAST(pg_typeof({column}) AS TEXT) ~ '^(smallint|integer|bigint|real|double|numeric)'"
        )

    def each_character(self, text: str, changed: str) -> str:
        characters = f"unnest(string_to_array({text}, NULL)) WITH ORDINALITY AS spelling(c, place)"
        joined = f"array_to_string(ARRAY(SELECT {changed} FROM {characters} ORDER BY place), '')"
        return f"CASE WHEN {text} IS NOT NULL THEN {joined} END"

    def rows(self, kinds: str, lines: Sequence[Sequence[float]]) -> str:
        return "SELECT\n" + ",\n".join(
            f"unnest(CAST('{{{_listed(kind, values)}}}' AS {_array_type(kind, self.double)}))"
            for kind, values in zip(kinds, zip(*lines, strict=True), strict=True)
        )

    def select(self, table: str, stages: str, last: str, columns: list[str], outputs: str) -> str:
        return (
            f"SELECT data.*,\n{outputs}\nFROM {table} AS data CROSS JOIN LATERAL (\n"
            f"{stages}\nSELECT * FROM {last}\n) AS result"
        )

    def _quoted(self, text: str) -> str:
        """The same whether or not the server takes a backslash for an escape."""
        return "E" * ("\\" in text) + super()._quoted(text.replace("\\", "\\\\"))


DIALECTS = {"sqlite": Sqlite(), "duckdb": DuckDb(), "postgres": Postgres()}


def _integer(number: float) -> str:
    return str(int(number))


def _listed(kind: str, values: Sequence[float]) -> str:
    return ",".join(map(_integer if kind == "i" else repr, values))


def _array_type(kind: str, double: str) -> str:
    return "INTEGER[]" if kind == "i" else f"{double}[]"


def _joined(columns: Sequence[str]) -> str:
    """JSON members, in groups that keep the expression shallow. quote() loses no digit."""
    members = [f"""'"{column}":' || quote({column})""" for column in columns]
    comma = " || ',' || "
    groups = (comma.join(members[first : first + 32]) for first in range(0, len(members), 32))
    return comma.join(f"({group})" for group in groups)
