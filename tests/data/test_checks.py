import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import Majority, loaded
from scipy.sparse import csr_array

import clcentroid
from clcentroid import ClcentroidError, Instances

MASSES = np.linspace(20, 60, 40)
FRAME = pd.DataFrame({"mass": MASSES, "remark": np.nan, "kind": np.where(MASSES > 40, "b", "a")})


def train_on(values):
    rows = np.reshape(values, (-1, 1))
    Majority().build_classifier(Instances.from_arrays(rows, np.arange(len(rows)) % 2))


@pytest.mark.parametrize("remark", ["checked", 7.5, pd.Timestamp("2021-03-14"), None])
@pytest.mark.parametrize("name", ["j48", "naive-bayes"])
def test_an_empty_column_may_later_hold_anything(name, remark, caplog):
    clcentroid.create(name).build_classifier(Instances.from_frame(FRAME)).save("m.model")
    model, later = clcentroid.load_model("m.model"), FRAME.assign(remark=remark)
    expected = model.distributions_for_instances(FRAME)
    later.to_parquet("later.parquet")
    for rows in (
        later,
        later.drop(columns="remark"),
        pa.table(later),
        Instances.from_frame(later),
        loaded(later.to_csv(index=False), "later.csv", like=model.header),
        loaded(later.to_csv(index=False), "later.csv", like=Instances.from_frame(FRAME)),
        clcentroid.load("later.parquet", like=model.header),
    ):
        np.testing.assert_array_equal(model.distributions_for_instances(rows), expected)
    assert not caplog.text


def test_a_column_with_one_value_is_not_empty():
    frame = FRAME.assign(remark=[np.nan] * 39 + [1])
    model = clcentroid.create("j48").build_classifier(Instances.from_frame(frame))
    with pytest.raises(ClcentroidError, match="'remark' is numeric in the model"):
        model.predict(FRAME.assign(remark="checked"))


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([*MASSES, 999999], "999999"),
        ([*MASSES, np.nan, -999], "-999"),
        ([*MASSES, *[999] * 90], "999"),
        ([*MASSES, 9998, 9999, -9999], "-9999"),
        ([*MASSES, 123456], "123456"),
        ([*np.linspace(20, 60, 5001), 65535, 30], "65535"),
    ],
)
def test_a_sentinel_is_pointed_out(values, shown, caplog):
    train_on(values)
    assert f"'x1' has the value {shown}, far from the rest (20 to 60)" in caplog.text


@pytest.mark.parametrize(
    "values",
    [[*MASSES, 99], [*MASSES, 800], [0] * 30 + [999], np.geomspace(1, 1e9, 50), [1, 2, 3, 999]],
)
def test_long_tails_and_short_tables_pass(values, caplog):
    train_on(values)
    assert not caplog.text


def test_a_sentinel_in_sparse_data_is_pointed_out_once(caplog):
    data = Instances.from_arrays(csr_array([[v] for v in [*MASSES, 9999]]), np.arange(41) % 2)
    for _ in range(2):
        Majority().build_classifier(data)
    assert caplog.text.count("has the value 9999") == 1


def test_a_long_code_need_not_be_as_far(caplog):
    train_on([*MASSES * 8000, 999999])
    assert "has the value 999999" in caplog.text


@pytest.mark.parametrize(
    ("form", "count"),
    [("%b-%y", 1), ("%d-%b", 1), ("%Y-W%V", 1), ("%d. März %Y", 1), ("day %j", 0), ("%Y-0%j", 0)],
)
def test_dates_that_are_not_read_are_pointed_out(form, count, caplog):
    frame = FRAME.assign(remark=pd.date_range("2021-03-01", periods=40, freq="9D").strftime(form))
    Majority().build_classifier(Instances.from_frame(frame))
    assert caplog.text.count("'remark' seems to hold dates") == count


def test_text_among_a_frame_s_numbers(caplog):
    frame = pd.DataFrame({"code": ["red", -999, None, 2], "kind": list("abab")})
    assert Instances.from_frame(frame).attribute(0).values == ("-999", "2", "red")
    assert "'code' has 'red' among other values" in caplog.text
    with pytest.raises(ClcentroidError, match="column 'mass' must hold only numbers"):
        Instances.from_frame(FRAME.assign(mass=[*MASSES[1:], "heavy"]))
    gaps = Instances.from_frame(FRAME.assign(mass=[*MASSES[2:], "n/a", ""]))
    np.testing.assert_array_equal(gaps.columns[0], [*MASSES[2:], np.nan, np.nan])
