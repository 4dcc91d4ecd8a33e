"""Whether a class of numbers is read as labels or as numbers."""

import numpy as np
import pandas as pd
import pytest
from helpers import loaded

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.core.capabilities import Capabilities, with_settled_class

PRICES = np.arange(60) * 1000 - 5000
FRAME = pd.DataFrame({"size": np.arange(60) % 7, "price": PRICES})


def from_file(name, numeric):
    FRAME.to_csv(name, index=False) if name.endswith("csv") else FRAME.to_parquet(name)
    return clcentroid.load(
        name, numeric=["price"] * bool(numeric), nominal=["price"] * (numeric is False)
    )


SOURCES = {
    "csv": lambda numeric: from_file("a.csv", numeric),
    "parquet": lambda numeric: from_file("a.parquet", numeric),
    "frame": lambda numeric: Instances.from_frame(FRAME, "price", numeric_class=numeric),
    "arrays": lambda numeric: Instances.from_arrays(FRAME[["size"]], PRICES, numeric_class=numeric),
}


@pytest.mark.parametrize("source", SOURCES)
def test_prices_are_numbers_unless_labels_are_asked_for(source, caplog):
    np.testing.assert_array_equal(SOURCES[source](True).classes, PRICES)
    np.testing.assert_array_equal(SOURCES[source](None).classes, PRICES)
    assert not caplog.messages
    assert SOURCES[source](False).num_classes == 60


def test_a_short_table_of_distinct_numbers_is_numeric():
    data = loaded("x,y\n" + "".join(f"1,{n}.25\n" for n in range(12)), "a.csv")
    np.testing.assert_array_equal(data.classes, np.arange(12) + 0.25)


def test_no_notice_where_labels_are_likely_meant(caplog):
    text = "x,y\n" + "".join(f"1,{n % 30}\n" for n in range(60))
    assert loaded(text, "a.csv", nominal="y").num_classes == 30
    assert loaded(text.replace("1,", "1,class "), "a.csv").num_classes == 30
    assert Instances.from_arrays(FRAME, np.arange(60) % 20).num_classes == 20
    assert Instances.from_arrays(FRAME, pd.Categorical(PRICES)).num_classes == 60
    assert not caplog.messages


@pytest.mark.parametrize(("form", "last"), [("{} kg", "7 kg"), ("{} 000", "7")])
def test_a_quantity_may_have_other_spellings(form, last):
    text = "x;sale price\n" + "".join(f"1;{form.format(n)}\n" for n in range(1, 30)) + f"1;{last}\n"
    settled = with_settled_class(loaded(text, "a.csv"), Capabilities(numeric_class=True))
    assert settled.classes[0] == (1000 if last == "7" else 1)
    assert loaded(text, "a.csv", numeric="2").classes[0] == (1000 if last == "7" else 1)


@pytest.mark.parametrize(("form", "last"), [("{},5", "0,5"), ("{}.5", "-"), ("${}.5", "$7")])
def test_a_class_of_fractions_is_numeric_in_any_spelling(form, last):
    text = "x;price\n" + "".join(f"1;{form.format(n)}\n" for n in range(1, 30)) + f"1;{last}\n"
    data = loaded(text, "a.csv")
    assert (data.class_attribute.type, data.classes[0]) == ("numeric", 1.5)


@pytest.mark.parametrize(
    "values",
    [["3", None, "-1"], pd.Categorical([3, None, -1]), pd.array([3, None, -1], "Int64")],
    ids=["text", "categories", "nullable"],
)
def test_numbers_of_any_type(values):
    data = Instances.from_arrays([[1], [2], [3]], values, numeric_class=True)
    np.testing.assert_array_equal(data.classes, [3, np.nan, -1])


def test_words_cannot_be_numeric():
    with pytest.raises(ClcentroidError, match="'class' cannot be numeric: 'low' is not a number"):
        Instances.from_arrays([[1], [2]], ["3", "low"], numeric_class=True)
