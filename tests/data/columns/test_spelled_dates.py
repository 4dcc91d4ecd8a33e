from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clcentroid import Attribute
from clcentroid.data.columns.spelled_dates import DateError, are_mostly_dates, parse_dates

WHEN = Attribute("when", "date")


def read(*texts, target=WHEN, order=None):
    moments = parse_dates(pa.array(texts, pa.string()), target, order)
    return [str(moment) for moment in moments.astype("datetime64[ms]")]


def moments(*texts):
    return [str(np.datetime64(text, "ms")) for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        *("14/03/2021", "3/14/2021", "14.03.2021", "14. 3. 2021", "14-03-2021", "3/14/21"),
        *("14.03.21", "2021/03/14", "2021.3.14", "2021-3-14", "2021年3月14日", "14 Mar 2021"),
        *("14-MAR-21", "14MAR2021", "March 14, 2021", "Mar. 14th, 2021", "14th of March 2021"),
        *("Sunday, March 14, 2021", "Sun 14/03/2021", "2021-Mar-14", "44269", "20210314"),
    ],
)
def test_spellings_of_a_day(text):
    assert read(text, None, "2021-03-15") == moments("2021-03-14", "NaT", "2021-03-15")


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("3/14/2021 1:05 PM", "2021-03-14T13:05"),
        ("3/14/21, 12:05:09\u202fa.m.", "2021-03-14T00:05:09"),
        ("14.03.2021 12:05:09,25", "2021-03-14T12:05:09.250"),
        ("March 14, 2021 at 12:05pm", "2021-03-14T12:05"),
        ("2021-03-14T12:05:00.123456789+0530", "2021-03-14T06:35:00.123"),
        ("2021-03-14 12:05:00 UTC", "2021-03-14T12:05"),
        ("Sun, 14 Mar 2021 12:05:00 -0400", "2021-03-14T16:05"),
        ("Sun Mar 14 12:05:00 CET 2021", "2021-03-14T11:05"),
        ("44269,75", "2021-03-14T18:00"),
        ("12:30", "1970-01-01T12:30"),
        ("31/12/69", "1969-12-31"),
        ("2021-03", "2021-03-01"),
        ("Mar 2021", "2021-03-01"),
        ("2021Q2", "2021-04-01"),
    ],
)
def test_clocks_zones_and_periods(text, utc):
    assert read(text) == moments(utc)


@settings(max_examples=25, deadline=None)
@given(
    st.lists(st.datetimes(datetime(1969, 1, 1), datetime(2068, 12, 31)), max_size=5),
    st.sampled_from([("%d/%m/%y", "dmy"), ("%m-%d-%Y", "mdy"), ("%y/%m/%d", "ymd")]),
    st.sampled_from([" %H:%M:%S.%f", " %I:%M:%S.%f %p"]),
)
def test_any_moment_reads_back(times, day, clock):
    texts = [time.strftime(day[0] + clock) for time in times]
    assert read(*texts, order=day[1]) == moments(*(time.isoformat()[:23] for time in times))


def test_one_text_settles_the_order_of_all():
    assert read("03/04/2021", "13/04/2021")[0] == moments("2021-04-03")[0]
    assert read("03/04/2021", "04/13/2021")[0] == moments("2021-03-04")[0]
    assert read("03.04.2021") == moments("2021-04-03")
    assert read("04/04/2021") == moments("2021-04-04")


@pytest.mark.parametrize(
    ("texts", "row", "message"),
    [
        (["01/01/2021", "03/04/2021"], 1, "cannot be told apart .*'03/04/2021'; give --date-order"),
        ([f"21-03-{day:02}" for day in range(1, 29)], 0, "cannot be told apart"),
        (["13/04/2021", "14/04/2021", "04/15/2021"], 2, "not a date in the order dmy"),
        *((["2021-03-14", text], 1, "is not a date") for text in ("soon", "2021-02-30", "17")),
        *(([f"2021-03-14 {time}"], 0, "is not a date") for time in ("25:00", "13:00 PM", "1:00 Q")),
    ],
)
def test_refusals(texts, row, message):
    with pytest.raises(DateError, match=message) as caught:
        read(*texts)
    assert caught.value.row == row


def test_the_order_of_training_is_the_last_resort(caplog):
    trained = Attribute("when", "date", spelling="dmy")
    assert read("03/04/2021", "03/14/2021", target=trained) == moments("2021-03-04", "2021-03-14")
    assert read("03/04/2021", target=trained, order="mdy") == moments("2021-03-04")
    assert not caplog.text
    assert read("03/04/2021", target=trained) == moments("2021-04-03")
    assert "read as in training (dmy); otherwise give --date-order" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("yyyy-dd-MM", ["2021-03-04"]),
        ("ddMMyyyy", ["03042021"]),
        ("dd/MM/yyyy", ["3/4/2021"]),
        ("dd/MM/yyyy", ["03/04/21"]),
        ("dd/MM/yyyy", ["04/03/2021", "04/13/2021"]),
        ("yyyy DDD", ["2021-04-03", "2021 100"]),
    ],
)
def test_a_declared_pattern_comes_first_where_it_fits(pattern, texts):
    target = Attribute("when", "date", date_format=pattern)
    assert read(*texts, target=target)[0] == moments("2021-04-03")[0]


@pytest.mark.parametrize(
    "text", ["44269", "20210314", "1.2.3", "20-45-77", "1/2", "10-19", "May", "2021.05", "a:b"]
)
def test_codes_and_numbers_do_not_look_like_dates(text):
    assert not are_mostly_dates(pa.array([text]))
    assert are_mostly_dates(pa.array([text, "3/14/21", "1 May 2020"]))
