"""What a model learned in one spelling, it recognises in another."""

from datetime import date, datetime
from decimal import Decimal
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import loaded

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances
from clcentroid.data.table.matching import rows_to_predict

DAYS = pd.to_datetime(["2020-01-01", "2021-04-01"])
SPELLINGS = {
    "truths": [
        [True, False],
        [1, 0],
        [1.0, 0.0],
        ["TRUE", "false"],
        ["1", "0"],
        pd.Categorical(["True", "False"], ["True", "False"]),
    ],
    "answers": [[True, False], ["Yes", "No"], ["t", "f"], ["Y", "N"]],
    "words for bits": [[1, 0], ["yes", "no"]],
    "whole numbers": [
        [7, -20],
        [7.0, -20.0],
        ["7", "-20"],
        ["7.0", "-20.00"],
        [Decimal("7.00"), Decimal("-20.00")],
        pd.Categorical([7, -20]),
    ],
    "fractions": [[0.7, 4.35], [Decimal("0.70"), Decimal("4.35")], ["0.700", "4.35"]],
    "dates": [
        DAYS.as_unit("ns"),
        DAYS.as_unit("s").tz_localize("UTC").tz_convert("Asia/Tokyo"),
        [date(2020, 1, 1), date(2021, 4, 1)],
        np.array(["2020-01", "2021-04"], "datetime64[M]"),
        pd.Categorical(DAYS),
        DAYS.to_period("D"),
        DAYS.to_period("M"),
        pa.table({"x": pa.array(pd.Series(DAYS.to_period("Q")))})["x"],
        ["2020-01-01", "2021-04-01"],
        ["2020-01-01T01:00:00+01:00", "2021-04-01 00:00Z"],
        ["1 Jan 2020", "April 1, 2021"],
    ],
    "categories": [
        ["b", "a"],
        pd.Categorical(["b", "a"], ["z", "b", "a"]),
        pl.Series(["b", "a"], dtype=pl.Enum(["a", "q", "b"])),
        pa.chunked_array([pa.array([label]).dictionary_encode() for label in "ba"]),
        pa.DictionaryArray.from_arrays([3, 0], ["a", None, "b", "b"]),
        np.array([b"b", b"a"]),
    ],
}


def recognised(trained, given):
    """The values that a model gets in each case."""
    table = Instances.from_frame({"x": trained}, None)
    return table.columns[0].tolist(), rows_to_predict({"x": given}, table.header()).columns[
        0
    ].tolist()


@pytest.mark.parametrize("kind", SPELLINGS)
def test_every_spelling_finds_every_other(kind, caplog):
    for trained, given in permutations(SPELLINGS[kind], 2):
        expected, found = recognised(trained, given)
        assert found == expected, (trained, given)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["0.1", "0.3"], np.array([0.1, 0.3], np.float32)),
        ([str(2**60 + 1), str(2**60)], [2**60 + 1, 2**60]),
        ([True, False], ["true", 0]),
        (DAYS, [pd.Period("2020", "Y"), pd.Period("2021Q2")]),
        (["2020-01-01", "2020-01-01 05:00"], [date(2020, 1, 1), datetime(2020, 1, 1, 5)]),
        (pd.PeriodIndex(["2024-01-03"], freq="W"), [date(2024, 1, 1)]),
        (DAYS, [20200101, 20210401]),
        ([1.5, np.nan], ["1.5", ""]),
        ([1.5, np.nan, np.nan, np.nan], ["1.5", "NA", " - ", "NONE"]),
        ([1234.5, -4, 2000], ["1.234,5", "(4)", "2.000"]),
        (pd.to_datetime(["2021-04-01", None]), ["Q2 2021", "N/A"]),
    ],
)
def test_other_spellings(trained, given):
    np.testing.assert_array_equal(*recognised(trained, given))


@pytest.mark.parametrize(
    ("known", "given", "code"),
    [
        (["<=50K", ">50K"], ">50K.", 1),
        (["high.", "low."], "low", 1),
        (["high", "low"], "LOW.", 1),
        (["US", "us"], "us.", 1),
        (["No", "No."], "NO.", 1),
        (["US", "us"], "Us", -1),
        (["Low", "low."], "low", -1),
        (["", "a"], ".", -1),
        (["1", "20"], "2e1", -1),
        (["1", "2"], "1F", -1),
        (["1234567890123456789", "x"], "1234567890123456788", -1),
        (["F", "M"], "no", -1),
        (pd.Categorical(["2020-01-02", "2020-02-01"]), "01/02/2020", -1),
    ],
)
def test_a_doubtful_label_is_never_matched_silently(known, given, code, caplog):
    assert recognised(known, [given])[1] == [code]
    (notice,) = caplog.messages
    assert ("does not know" if code < 0 else f"{given!r} for {known[code]!r}") in notice


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([True, False], [1, 2], "needs labels such as"),
        (pd.Categorical(["yes", "no"], ["yes", "no"]), [0, 1], "needs labels such as"),
        ([1.5, 2.5], ["1,250"], "needs a number, not '1,250'"),
        ([1.5, 2.5], ["T"], "needs a number"),
        (DAYS, [18262], "not a date"),
        (DAYS, ["01/02/2020"], "day and month cannot be told apart"),
    ],
)
def test_values_that_could_mean_several_things_are_refused(trained, given, message):
    with pytest.raises(ClcentroidError, match=message):
        recognised(trained, given)


def test_the_class_has_spellings_too():
    def table(classes):
        return Instances.from_frame({"x": [0, 1] * 4, "y": list(classes) * 4})

    for trained, given in permutations(SPELLINGS["truths"], 2):
        model = clcentroid.create("j48").build_classifier(table(trained))
        for evaluation in Evaluation(table(trained)), Evaluation(table(given)):
            evaluation.test_model(model, table(given))
            assert evaluation.correct == 8, (trained, given)
    numbers = Instances.from_frame({"y": [True, False]}, numeric_class=True)
    assert numbers.classes.tolist() == [1, 0]


def test_two_classes_of_a_model_are_never_scored_as_one():
    model = clcentroid.create("j48").build_classifier({"x": [0, 1], "y": ["a", "A"]})
    rows = {"x": [0, 1], "y": ["a", "b"]}
    with pytest.raises(ClcentroidError, match="classes that this evaluation lacks: 'A'"):
        Evaluation(rows).test_model(model, rows)


def test_a_file_s_truths_are_numbers_where_the_model_has_numbers():
    header = Instances.from_frame({"x": [1, 0], "y": ["a", "b"]}).header()
    assert loaded("x,y\nTRUE,a\nfalse,b\n", "t.csv", like=header).columns[0].tolist() == [1, 0]
