from datetime import datetime
from pathlib import Path

import pytest
from helpers import loaded

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.data.columns.dates import DatePattern


@pytest.mark.parametrize(
    ("pattern", "text", "utc"),
    [
        ("yyyy-MM-dd'T'HH:mm:ss", "2021-03-04T05:06:07", "2021-03-04 05:06:07"),
        ("yyyyMMddHHmm", "202103040506", "2021-03-04 05:06"),
        ("YYYY-MM-DD", "1998-12-31", "1998-12-31"),
        ("d MMM yy", "4 Mar 99", "1999-03-04"),
        ("EEEE, MMMM d, yyyy", "Thursday, March 4, 2021", "2021-03-04"),
        ("M/d/yyyy h:mm a", "3/4/2021 12:30 AM", "2021-03-04 00:30"),
        ("hh 'o''clock' a", "01 o'clock PM", "1970-01-01 13:00"),
        ("yyyy DDD", "2020 061", "2020-03-01"),
        ("HH:mm:ss.SSS", "00:00:01.250", "1970-01-01 00:00:01.250"),
    ],
)
def test_reading_and_writing(pattern, text, utc):
    milliseconds = (datetime.fromisoformat(utc) - datetime(1970, 1, 1)).total_seconds() * 1000
    assert DatePattern(pattern).parse(text) == milliseconds
    assert DatePattern(pattern).format(milliseconds) == text


@pytest.mark.parametrize("zone", ["+0130", "+01:30", "GMT+1:30"])
def test_zones(zone):
    assert DatePattern("HH:mm Z").parse(f"02:30 {zone}") == 3_600_000


@pytest.mark.parametrize("text", ["2021-02-30", "2021-13-01", "2021-02", "soon"])
def test_impossible_dates_are_refused(text):
    with pytest.raises(ClcentroidError, match="is not a date of the form 'yyyy-MM-dd'"):
        DatePattern("yyyy-MM-dd").parse(text)


def test_a_mistyped_pattern_is_written_as_it_was_meant():
    data = loaded("@relation r\n@attribute t date YYYY-MM-DD\n@data\n2021-03-04\n")
    clcentroid.save(data, "out.arff")
    assert "date yyyy-MM-dd\n" in Path("out.arff").read_text()
