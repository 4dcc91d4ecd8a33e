import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pytest
from export.cases import described

from clcentroid import Attribute
from clcentroid.scoring import ABSENT, Curve, Largest, Lookup, Number, Sum

DAY = 86_400_000


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    """The dialect, and a connection."""
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
        yield "postgres", connection
        connection.rollback()
        return
    with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")) as opened:
        yield request.param, opened


def echo(attribute):
    """A model that gives a number back, or a label's index; and -1 for a missing value."""
    count = attribute.num_values
    if count:
        one, lines = Lookup(0, count, np.append(np.arange(count), ABSENT)), np.arange(count)
    else:
        one, lines = Curve(0, np.arange(2.0), limits=(-1e13, 1e13)), np.arange(2)
    scores = Sum([one], lines[:, None] + 1.0, [Largest(np.zeros(1, int))], np.array([-1.0]))
    return described([attribute, Attribute("y")], scores, Number())


def query(model, dialect, **options):
    model.export("model.sql", dialect=dialect, **options)
    return Path("model.sql").read_text("utf-8")


def echoed(database, attribute, kind, *values):
    dialect, connection = database
    connection.execute("DROP TABLE IF EXISTS data")
    connection.execute(f"CREATE TABLE data (x {kind})")
    connection.execute("INSERT INTO data VALUES " + ", ".join(f"({value})" for value in values))
    return [row[-1] for row in connection.execute(query(echo(attribute), dialect)).fetchall()]


def test_labels_are_found_in_typed_columns(database):
    truth, code = Attribute("x", "nominal", ["True", "False"]), Attribute("x", "nominal", "132")
    assert echoed(database, truth, "BOOLEAN", "false", "true", "NULL") == [1, 0, -1]
    assert echoed(database, code, "INTEGER", 2, 3, 4) == [2, 1, -1]
    assert echoed(database, code, "DOUBLE PRECISION", 2, 3, 2.5) == [2, 1, -1]


def test_a_number_finds_a_code_that_the_same_text_does_not(database):
    code = Attribute("x", "nominal", ["01", "20", "2.50"])
    for kind in "INTEGER", "DOUBLE PRECISION", "DECIMAL(5, 2)":
        assert echoed(database, code, kind, 1, 20, 2, "NULL") == [0, 1, -1, -1]
    assert echoed(database, code, "TEXT", "'1'", "'01'", "'2.5'") == [-1, 0, 2]
    for labels in ["yes", "no"], ["Y", "N"], ["1", "0"]:
        assert echoed(database, Attribute("x", "nominal", labels), "BOOLEAN", "false") == [1]


def test_numbers_are_read_from_any_numeric_column(database):
    assert echoed(database, Attribute("x"), "INTEGER", 7, "NULL") == [7, -1]
    assert echoed(database, Attribute("x"), "DECIMAL(5, 2)", 2.25) == [2.25]
    assert echoed(database, Attribute("x"), "DOUBLE PRECISION", "'NaN'") == [-1]


def test_sqlite_reads_text_as_a_number_or_a_date_or_refuses_it():
    """Its shell imports a CSV file as text."""
    with closing(sqlite3.connect(":memory:")) as connection:
        database, number, date = ("sqlite", connection), Attribute("x"), Attribute("x", "date")
        missing = "''", "'?'", "' NA '", "'null'", "NULL"
        assert echoed(database, number, "TEXT", "' 2.5 '", "'1e2'") == [2.5, 100]
        for attribute in number, date:
            assert echoed(database, attribute, "TEXT", *missing) == [-1] * 5
            with pytest.raises(sqlite3.OperationalError, match="is needed, not 3 apples"):
                echoed(database, attribute, "TEXT", "'3 apples'")


def test_dates_are_in_utc_whatever_the_sessions_zone(database):
    dialect, connection = database
    date = Attribute("x", "date")
    if dialect == "sqlite":
        assert echoed(database, date, "INTEGER", DAY) == [DAY]
    else:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
    assert echoed(database, date, "DATE", "'1970-01-03'") == [2 * DAY]
    assert echoed(database, date, "TIMESTAMP", "'1970-01-02 00:00:00.007'") == [DAY + 7]
    connection.execute("CREATE TABLE zoned (x TIMESTAMPTZ)")
    connection.execute("INSERT INTO zoned VALUES ('1970-01-02 02:00:00+02:00')")
    scored = query(echo(date), dialect, table="zoned")
    assert connection.execute(f"SELECT predicted FROM ({scored}) AS s").fetchall() == [(DAY,)]


def test_a_columns_collation_does_not_blur_labels(database):
    kind = "TEXT" if database[0] == "postgres" else "TEXT COLLATE NOCASE"
    assert echoed(
        database, Attribute("x", "nominal", ["ab", "Ab"]), kind, "'Ab'", "'ab'", "'AB'"
    ) == [1, 0, -1]


@pytest.mark.parametrize(
    ("table", "spelled"),
    [
        ("lines", "lines"),  # as a stage of the query is
        ('my "order"; --', '"my ""order""; --"'),
        ('"a.b"', '"a.b"'),
        ("{schema}.data", "data"),
    ],
)
def test_any_view_can_be_read_and_the_query_makes_a_view(database, table, spelled):
    dialect, connection = database
    table = table.format(schema="public" if dialect == "postgres" else "main")
    connection.execute(f"CREATE VIEW {spelled} AS SELECT 4 AS x, 1 AS value, 2 AS score, 3 AS x0")
    connection.execute(f"CREATE VIEW scored AS {query(echo(Attribute('x')), dialect, table=table)}")
    assert connection.execute("SELECT * FROM scored").fetchall() == [(4, 1, 2, 3, 4)]


def test_a_missing_column_is_an_error_and_no_rows_are_not(database):
    dialect, connection = database
    connection.execute("CREATE TABLE data (x REAL)")
    assert connection.execute(query(echo(Attribute("x")), dialect)).fetchall() == []
    with pytest.raises(Exception, match="absent"):
        connection.execute(query(echo(Attribute("absent")), dialect))
