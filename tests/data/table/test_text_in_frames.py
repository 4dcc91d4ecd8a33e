"""Text in a frame or a Parquet file means what it does in a CSV file."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import loaded

import clcentroid
from clcentroid import Instances
from clcentroid.data.io.loading import load_all
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.table.matching import rows_to_predict, with_class_of
from clcentroid.sklearn import CooperativeClassifier

DAYS = pd.date_range("2021-03-01", periods=30)
MOMENTS = DAYS.as_unit("ms").asi8.tolist()
FRAME = pd.DataFrame({"day": DAYS.strftime("%d/%m/%Y"), "kind": list("ab") * 15})


def through_parquet(frame, **options):
    frame.to_parquet("t.parquet")
    return clcentroid.load("t.parquet", **options)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%m/%d/%y", " %d %b %Y"])
def test_text_is_learned_as_dates(form, caplog):
    frame = FRAME.assign(day=[*DAYS[:-1].strftime(form), "N/A"])
    tables = map(Instances.from_frame, [frame, pl.from_pandas(frame), frame.to_dict("records")])
    for table in *tables, through_parquet(frame), Instances.from_arrays(frame.to_numpy()):
        np.testing.assert_array_equal(table.columns[0], [*MOMENTS[:-1], np.nan])
    assert not caplog.text


def test_dates_may_be_asked_for_as_labels():
    for table in (
        Instances.from_frame(FRAME.astype("category")),
        Instances.from_frame(FRAME, "day"),
        through_parquet(FRAME.astype("category")),
        through_parquet(FRAME, nominal="day"),
        through_parquet(FRAME, class_attribute="day"),
    ):
        assert table.attribute(0).values == tuple(FRAME.day)


def test_an_open_order_is_said_and_can_be_given(caplog):
    assert through_parquet(FRAME[:9]).attribute(0).is_nominal
    assert "--date-order" in caplog.text
    assert through_parquet(FRAME[:9], date_order="dmy").columns[0].tolist() == MOMENTS[:9]
    header = Instances.from_frame(FRAME).header()
    assert rows_to_predict(FRAME[:9], header).columns[0].tolist() == MOMENTS[:9]
    swapped = FRAME.assign(day=DAYS.strftime("%m/%d/%Y"))[:9]
    given = through_parquet(swapped, like=header, date_order="mdy")
    assert given.columns[0].tolist() == MOMENTS[:9]


@pytest.mark.parametrize(("last", "kind"), [("01/04/2021", "date"), ("soon", "nominal")])
def test_later_parts_follow_the_first(last, kind):
    Path("parts").mkdir()
    FRAME.to_parquet("parts/1.parquet")
    FRAME[:1].assign(day=last).to_parquet("parts/2.parquet")
    table = clcentroid.load("parts")
    assert table.attribute(0).type == kind
    assert table[30].get_string_value(0) in ("2021-04-01T00:00:00.000", "soon")


@pytest.mark.parametrize(("form", "count"), [("{}.5", 1), ("00{}", 0)])
def test_numbers_as_text_are_pointed_out(form, count, caplog):
    Instances.from_frame(FRAME.assign(day=[*map(form.format, range(29)), "NA"]))
    assert caplog.text.count("'day' holds numbers as text") == count


def test_fractions_for_percentages_are_pointed_out(caplog):
    header = loaded("rate,kind\n12%,a\n0.5%,b\n", "t.csv").header()
    rows_to_predict(pd.DataFrame({"rate": [12, 0.5]}), header)
    rows_to_predict(loaded("rate,kind\n0.5%,b\n", "t.csv", like=header), header)
    assert not caplog.text
    rows_to_predict(pd.DataFrame({"rate": [0.12, 0.005]}), header)
    assert "'rate' was in % in training" in caplog.text


def test_the_widest_integers_of_polars():
    frame = pl.DataFrame({"id": pl.Series([2**100, 2**100 + 1], dtype=pl.Int128), "y": ["a", "b"]})
    assert Instances.from_frame(frame.lazy()).columns[0].tolist() == [2.0**100] * 2
    header = Instances.from_frame(frame.cast(pl.String)).header()
    assert rows_to_predict(frame, header).columns[0].tolist() == [0, 1]


def test_parquet_s_own_types_are_copied_as_their_values():
    frame = pd.DataFrame({
        "month": pd.period_range("2021-03", periods=1, freq="M"),
        "wait": pd.to_timedelta([90], "s"),
        "kind": ["a"],
    })  # fmt: skip
    frame.to_parquet("t.parquet")
    assert repr(load_all("t.parquet", LoadOptions(ignore="1-2"))[0]) == "2021-03,90,a"


def test_an_empty_list_is_no_rows():
    assert len(rows_to_predict([], Instances.from_frame(FRAME).header())) == 0


SHOPS = [2**60, 2**60 + 1] * 15
TRAINED = FRAME.assign(shop=pd.Categorical(SHOPS), note=np.nan)[["day", "shop", "note", "kind"]]
LATER = pl.from_pandas(TRAINED.assign(shop=SHOPS)[:9].iloc[:, ::-1])


def test_an_update_knows_its_labels_in_any_spelling():

    estimator = CooperativeClassifier(effort="fast").fit(TRAINED.iloc[:, :3], TRAINED.kind)
    estimator.partial_fit(LATER, LATER["kind"])
    for rows in LATER, pa.table(LATER), LATER.to_dicts():
        estimator.model_.update(rows)
    assert estimator.model_.header.attribute(1).values == (str(2**60), str(2**60 + 1))


@pytest.mark.parametrize(
    ("note", "kind"), [('"1,5"', "numeric"), ("late", "nominal"), ("2021-03-14", "date")]
)
def test_a_file_s_first_values_give_an_empty_column_its_type(note, kind):
    header = clcentroid.create("j48").build_classifier(TRAINED[["note", "kind"]]).header
    rows = loaded(f"note,kind\n{note},a\nNA,b\n", "t.csv", like=header)
    typed = with_class_of(rows, header, "the rows")
    assert (typed.attribute(0).type, typed[1].is_missing(0)) == (kind, True)
