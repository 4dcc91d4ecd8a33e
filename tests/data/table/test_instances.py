import numpy as np
import pandas as pd
import pytest
from helpers import cells
from scipy.sparse import csr_array

from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.data.table.names import attribute_range
from clcentroid.data.table.splits import stratified_split


def test_weka_names(iris):
    assert (iris.num_instances, iris.num_attributes, iris.class_index) == (150, 5, 4)
    assert iris.class_attribute.values == ("setosa", "versicolor", "virginica")
    assert iris[-1].values.tolist() == [5.9, 3, 5.1, 1.8, 2]
    assert iris[50:].values("species")[0] == 1


def test_tables_are_read_only(iris):
    with pytest.raises(ValueError, match="read-only"):
        iris[:3].columns[0][0] = 0


def test_from_arrays_orders_number_classes_by_value():
    data = Instances.from_arrays([[1, "u"], [np.nan, None], [3, "t"]], [10, 9, 10])
    assert data.class_attribute.values == ("9", "10")
    assert cells(data) == [["1", "u", "10"], ["?", "?", "9"], ["3", "t", "10"]]


def test_from_frame():
    frame = pd.DataFrame({
        "y": [1.0, None],
        "size": pd.Categorical(["small", None], ["small", "large"]),
        "ok": [True, False],
        "n": pd.array([None, 4], "Int64"),
        "when": pd.to_datetime(["1970-01-02", None]),
    })  # fmt: skip
    data = Instances.from_frame(frame, "y")
    assert [a.type for a in data.attributes] == ["nominal", "nominal", "nominal", "numeric", "date"]
    assert data.attribute(1).values == ("small", "large")
    assert cells(data)[1] == ["?", "?", "false", "4", "?"]
    assert data.columns[4][0] == 86_400_000


def test_an_ordered_category_comes_back_ordered():
    frame = pd.DataFrame({"size": pd.Categorical(["s", "l"], ["s", "l"], ordered=True)})
    pd.testing.assert_frame_equal(Instances.from_frame(frame, None).to_frame(), frame)


def test_text_may_be_chosen_by_one_of_numpy_s_numbers():
    assert Instances.from_arrays([[1, "so good"]], text=np.int64(1)).attribute(1).is_text


def test_durations_are_seconds_and_bins_are_labels():
    frame = pd.DataFrame({
        "wait": pd.to_timedelta([1.5, None], "min"),
        "month": pd.period_range("2020-01", periods=2, freq="M"),
        "band": pd.cut([1, 9], [0, 5, 10]),
    })  # fmt: skip
    assert cells(Instances.from_frame(frame)) == [
        ["90", "2020-01", "(0, 5]"],
        ["?", "2020-02", "(5, 10]"],
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Instances.from_arrays([1, 2], [0, 1]), "rows × attributes"),
        (lambda: Instances.from_arrays([[1], [2]], [0]), "differ in length"),
        (lambda: Instances.from_arrays([[1], [[2]]], [0, 1]), "column 'x1' must hold only"),
        (lambda: Instances.from_arrays([[1]], [0], weights=[-1]), "not negative"),
        (lambda: Instances([Attribute("c", "nominal", ("a",))], [[1]]), "indices of its labels"),
        (lambda: Instances([Attribute("x")]).with_class("y"), "no attribute 'y'"),
        (lambda: Instances.from_arrays([[1], [2]])[np.array([[0, 1]])], "not rows of a table"),
        (lambda: Instances.from_arrays(csr_array([[1]]), text=0), "holds no text"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ClcentroidError, match=message):
        make()


def test_stratified_split_keeps_every_class():
    classes = np.repeat([0, 1, 2], [100, 50, 1])
    kept, held_out = stratified_split(classes, 0.34, seed=1)
    assert np.bincount(classes[kept]).tolist() == [66, 33, 1]
    assert sorted([*kept, *held_out]) == list(range(151))
    assert kept.tolist() != stratified_split(classes, 0.34, seed=2)[0].tolist()


@pytest.mark.parametrize(
    ("text", "positions"),
    [("0", []), ("3,1", [0, 2]), ("2-last", [1, 2, 3]), ("a-b", [1]), ("id,c-d", [0, 2, 3])],
)
def test_ranges(text, positions):
    assert attribute_range(text, ["id", "a-b", "c", "d"], "f") == positions
