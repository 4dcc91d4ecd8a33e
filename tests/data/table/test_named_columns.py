"""Every table with named columns is matched by name, at every entry point."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from helpers import Linear, cells
from sklearn.tree import DecisionTreeClassifier

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances, plots
from clcentroid.sklearn import J48Classifier

WIDTH, HEIGHT = np.random.default_rng(0).random((2, 40))
LABELS = np.where(WIDTH > 0.5, "wide", "narrow")
FRAME = pd.DataFrame({"width": WIDTH, "height": HEIGHT, "shape": LABELS})
X, SWAPPED = FRAME[["width", "height"]], FRAME[["shape", "height", "width"]]

TABLES = {
    "pandas": lambda frame: frame,
    "Polars": pl.from_pandas,
    "lazy Polars": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow table": pa.table,
    "Arrow table with an index": lambda frame: pa.table(frame.set_axis(frame.index**2)),
    "Arrow batch": pa.RecordBatch.from_pandas,
    "Arrow reader": lambda frame: pa.table(frame).to_reader(7),
    "Arrow dataset": lambda frame: pyarrow.dataset.dataset(pa.table(frame)),
    "DuckDB": duckdb.from_df,
    "structured array": lambda frame: frame.to_records(index=False),
    "dictionary": lambda frame: frame.to_dict("list"),
}
ROWS = {
    "dictionaries": lambda frame: frame.to_dict("records"),
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "Series": lambda frame: [row for _, row in frame.iterrows()],
    "records": lambda frame: list(frame.to_records(index=False)),
}
NAMES = [(2019, 2020), (0, 1), (1, 0), (("a", 1), ("a", 2)), ("w", 7), (0.5, 1.5), (True, None)]

every_kind = pytest.mark.parametrize("table", (TABLES | ROWS).values(), ids=list(TABLES | ROWS))


def j48(data):
    return clcentroid.create("j48").build_classifier(data)


@pytest.fixture(scope="module")
def model():
    return j48(Instances.from_frame(FRAME))


@every_kind
def test_training(table, model):
    tables = (
        table(FRAME),
        Instances.from_frame(table(FRAME)),
        Instances.from_arrays(table(X), LABELS),
    )
    assert {str(j48(data)) for data in tables} == {str(model)}


@every_kind
def test_predicting(table, model):
    assert list(model.predict(table(SWAPPED))) == list(LABELS)
    assert model.classify_instance(table(SWAPPED[:1])) == 1
    with pytest.raises(ClcentroidError, match="lacks the attribute 'width'"):
        model.predict(table(SWAPPED.rename(columns={"width": "depth"})))
    with pytest.raises(ClcentroidError, match="one row, not a table of 2"):
        model.classify_instance(table(SWAPPED[:2]))


@pytest.mark.parametrize("rows", ROWS.values(), ids=list(ROWS))
def test_one_row_with_names(rows, model):
    answers = [model.classify_instance(row) for row in rows(SWAPPED[:4])]
    assert answers == list(model.classify_instances(X[:4]))


@every_kind
def test_evaluating_and_saving(table, model):
    evaluation, expected = Evaluation(table(FRAME)), Evaluation(FRAME)
    evaluation.test_model(model, table(SWAPPED))
    assert evaluation.correct == 40
    evaluation.crossvalidate_model(model, table(SWAPPED), 2)
    expected.crossvalidate_model(model, Instances.from_frame(SWAPPED, "shape"), 2)
    assert evaluation.correct == 40 + expected.correct
    clcentroid.save(table(FRAME), "t.arff")
    assert cells(clcentroid.load("t.arff")[:3]) == cells(Instances.from_frame(FRAME[:3]))


@pytest.mark.parametrize("table", TABLES.values(), ids=list(TABLES))
def test_comparing_takes_one_table_or_several(table):
    def scores(data_sets):
        results = clcentroid.compare("j48", data_sets, runs=1).results
        return [result.measures["percent_correct"] for result in results]

    assert scores(table(FRAME)) * 2 == scores({"a": table(FRAME), "b": Instances.from_frame(FRAME)})


@every_kind
def test_an_estimator(table):
    estimator = J48Classifier().fit(table(X), LABELS)
    assert list(estimator.feature_names_in_) == ["width", "height"]
    assert estimator.score(table(SWAPPED), LABELS) == 1
    with pytest.raises(ValueError, match="lacks the attribute 'width'"):
        estimator.predict(table(FRAME[["height", "shape"]]))


def test_a_fitted_estimator_of_scikit_learn_s():
    evaluation = Evaluation(FRAME)
    evaluation.test_model(DecisionTreeClassifier().fit(X, LABELS), pl.from_pandas(SWAPPED))
    assert evaluation.correct == 40


def test_a_plot(model):
    def points(data):
        drawn = plots.regions(model, data).axes[0].collections
        return np.concatenate([one.get_offsets() for one in drawn])

    np.testing.assert_array_equal(points(pa.table(SWAPPED).to_reader()), points(FRAME))


@pytest.mark.parametrize("names", NAMES, ids=str)
def test_names_of_any_type(names):
    frame = X.set_axis(pd.Index(names, object, tupleize_cols=False), axis=1)
    swapped, estimator = frame.iloc[:, ::-1], J48Classifier().fit(frame, LABELS)
    for model in j48(frame.assign(y=LABELS)), j48(Instances.from_arrays(frame, LABELS)), estimator:
        assert list(model.predict(swapped)) == list(LABELS)
        assert list(model.predict(dict(swapped.items()))) == list(LABELS)
    evaluation = Evaluation(data := Instances.from_arrays(swapped, LABELS))
    evaluation.test_model(estimator, data)
    assert evaluation.correct == 40


def test_an_array_in_a_frame_has_no_names(model):
    bare = X.to_numpy()
    framed = j48(Instances.from_arrays(pd.DataFrame(bare), LABELS))
    unframed = j48(Instances.from_arrays(bare, LABELS))
    assert list(model.predict(pd.DataFrame(bare))) == list(LABELS)
    assert list(framed.predict(Instances.from_arrays(bare))) == list(LABELS)
    assert list(unframed.predict(Instances.from_arrays(pd.DataFrame(bare)))) == list(LABELS)
    with pytest.raises(ClcentroidError, match="lacks the attribute 'width'"):
        model.predict(pd.DataFrame(bare)[[1, 0]])


def test_a_model_without_names_says_when_it_goes_by_position(caplog):
    estimator = J48Classifier().fit(X.to_numpy(), LABELS)
    assert list(estimator.model_.predict(X.set_axis([7, 8], axis=1))) == list(LABELS)
    assert "go by position: '7', '8'" in caplog.text
    with pytest.raises(ClcentroidError, match="lacks the attribute 'x1'"):
        estimator.model_.predict(X)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert estimator.score(pl.from_pandas(X), LABELS) == 1


def test_a_number_is_a_name_where_it_cannot_be_a_position(caplog, cli):
    years = SWAPPED.set_axis([2020, 2019, 1], axis=1)
    assert Instances.from_frame(years, 2020).class_index == 0
    assert not caplog.messages
    years.to_parquet("t.parquet")
    assert cli("train", "j48", "-t", "t.parquet", "-c", "2020", "-d", "m.model").status == 0
    assert clcentroid.load_model("m.model").header.class_attribute.name == "2020"
    assert Instances.from_frame(years, 1).class_index == 1
    assert "1 is taken for a position, that of '2019'" in caplog.text


def test_a_regressor_takes_whole_numbers_for_numbers():
    model = Linear().build_classifier({"x": [1, 2, 3], "y": [2, 4, 6]})
    assert model.predict({"x": 5}) == pytest.approx([10])


def test_columns_that_the_model_lacks_may_hold_anything(model):
    frame = SWAPPED.assign(tags=[["a"]] * 40)
    for table in frame, pa.table(frame), frame.assign(shape=[{}, 1] * 20).to_dict("list"):
        assert list(model.predict(table)) == list(LABELS)


class Foreign:
    columns = ("height", "width")

    def __array__(self, *_, **__):
        return X.to_numpy()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"width": [1, 2], "height": [1]}, "differ in length: 1 and 2"),
        ({"width": [1, 2], "height": 1}, "a list or an array for every name"),
        ({"width": X.width[::-1], "height": X.height}, "different indexes"),
        ([{"width": 1, "height": 2}, [1, 2]], "some rows have names"),
        (FRAME.set_axis(["Width", "height", "Width"], axis=1), "two attributes are named"),
        (pl.from_pandas(X).lazy().select("depth"), "cannot read a LazyFrame .*depth"),
        (Foreign(), "cannot read the columns of this Foreign"),
    ],
)
def test_what_cannot_be_matched_is_refused(rows, message, model):
    with pytest.raises(ClcentroidError, match=message):
        model.predict(rows)


@pytest.mark.parametrize("table", [*TABLES.values(), np.array], ids=[*TABLES, "array"])
def test_infinity_gets_a_notice(table, model, caplog):
    model.predict(table(X))
    assert not caplog.messages
    model.predict(table(X.assign(height=[-np.inf, *HEIGHT[1:]])))
    assert len(caplog.messages) == 1
    assert "infinite values of 'height'" in caplog.text


@pytest.mark.parametrize("table", [np.array, TABLES["Arrow reader"]], ids=["array", "stream"])
def test_shifted_rows_get_their_notice_where_a_column_is_not_watched(table, caplog):
    rows = pd.DataFrame({"width": np.linspace(0, 1, 200), "empty": np.nan})
    model = clcentroid.create("cooperative", effort="fast", max_centroids=0)
    model.build_classifier(rows.assign(shape=np.where(rows.width > 0.5, "wide", "narrow")))
    assert set(model.predict(table(rows.assign(width=rows.width + 50)))) == {"wide"}
    assert "differs from the training rows" in caplog.text
    assert cells(model.drift(table(rows))) == cells(model.drift(rows))
