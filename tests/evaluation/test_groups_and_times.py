"""Validation that keeps groups together, or trains on the past only."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import Majority
from hypothesis import given
from hypothesis import strategies as st

import clcentroid
from clcentroid import Attribute, ClcentroidError, Evaluation, Instances
from clcentroid.data.table.groups import key_attribute, keyed
from clcentroid.evaluation.experiments.store import run_key
from clcentroid.evaluation.folds import folds_of, split_of
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.folds import Folds, Task
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.models.cooperative.training.recipes import EFFORTS
from clcentroid.models.cooperative.training.targets import Targets

CLASS = Attribute("class", "nominal", ("no", "yes"))


def patients(count, visits, seed=0, drift=0):
    """The class is a coin's toss for each patient, whom `x`, `y` and `ward` only identify."""
    random = np.random.default_rng(seed)
    who = random.permutation(np.repeat(np.arange(count), visits))
    x, y = random.normal(size=(2, count))[:, who]
    x += random.normal(0, 1e-3, len(who))  # or the visits would be copies of one row
    y += drift * np.arange(len(who))  # without it, they are near copies
    wards = Attribute("ward", "nominal", tuple(f"w{seed}-{n}" for n in range(count)))
    attributes = [Attribute("patient", "string"), Attribute("x"), Attribute("y"), wards, CLASS]
    names = [f"p{seed}-{n}" for n in who]
    return Instances(attributes, [names, x, y, who, random.integers(0, 2, count)[who]])


def series(rows, numeric=False, seed=0):
    """The class follows a level that jumps every 20 days. There are two rows a day."""
    random = np.random.default_rng(seed)
    day = random.permutation(rows) // 2
    level = random.normal(size=rows)[day // 20]
    target, classes = (Attribute("class"), level) if numeric else (CLASS, (level > 0) * 1)
    attributes = [Attribute("day"), Attribute("noise"), target]
    return Instances(attributes, [day, random.normal(size=rows), classes])


def by(data, group=None, time=None):
    return keyed(data, key_attribute(group, time))


def table_of(keys, classes=None, kind="numeric"):
    classes = np.arange(len(keys)) % 2 if classes is None else classes
    return Instances([Attribute("key", kind), CLASS], [keys, classes])


ROWS = st.lists(st.tuples(st.none() | st.integers(0, 12), st.integers(-1, 1)), min_size=2)


@given(ROWS, st.integers(2, 6), st.integers(1, 99), st.none() | st.integers(-9, 9))
def test_no_group_is_on_both_sides(rows, count, percentage, seed):
    keys, classes = np.array(rows, float).T
    groups = len(set(keys[~np.isnan(keys)])) + np.isnan(keys).sum()
    if groups < count or np.isnan(keys).all():
        return
    data = by(table_of(keys, classes.astype(int)), group="key")
    folds = folds_of(data, count, seed or 0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(data)))
    for train, test in [*folds, split_of(data, percentage, seed)]:
        assert 0 < len(test) == len(data) - len(train) < len(data)
        assert not np.isin(keys[test], keys[train]).any()


@given(ROWS, st.integers(2, 6), st.integers(1, 99))
def test_training_rows_are_strictly_earlier(rows, count, percentage):
    keys = np.array(rows, float)[:, 0]
    if len(set(keys[~np.isnan(keys)])) <= count:
        return
    data = by(table_of(keys), time="key")
    folds = folds_of(data, count, 1)
    assert len(folds) == count
    assert keys[folds[-1][1]].max() == np.nanmax(keys)
    for train, test in [*folds, split_of(data, percentage, 1)]:
        assert keys[train].max() < keys[test].min()  # and so neither is NaN
        assert len(train) == (keys < keys[test].min()).sum()


def test_folds_share_out_a_rare_class_and_follow_the_seed():
    groups = np.repeat(np.arange(100), 3)
    data = by(table_of(groups, (np.arange(300) % 30 == 0) * 1), group="key")
    first, second = (folds_of(data, 10, seed) for seed in (1, 2))
    assert [(len(test), data.classes[test].sum()) for _, test in first] == [(30, 1)] * 10
    assert first[0][1].tolist() != second[0][1].tolist()
    train, _ = split_of(data, 70, 1)
    assert (len(train), data.classes[train].sum()) == (210, 7)


def test_labels_are_times_only_if_their_order_is_sure():
    for labels in (
        ["2024-Q2", "2023-Q4", "2024-Q1"],
        ["10", "8", "9"],
        ["1/2/24", "30/1/24", "31/1/24"],
    ):
        data = by(table_of(labels, kind="string"), time="key")
        assert data.row_keys.values.tolist() == [2, 0, 1]
    for labels in ["Jan", "Feb"], ["01/02/2024", "02/01/2024"]:
        with pytest.raises(ClcentroidError, match=f"the order of '{labels[0]}', .* is unknown"):
            by(table_of(labels, kind="string"), time="key")


@pytest.mark.parametrize("method", ["crossvalidate_model", "evaluate_train_test_split"])
@pytest.mark.parametrize(
    ("data", "key"), [(patients(300, 6), {"group": "patient"}), (series(4000), {"time": "day"})]
)
def test_the_plain_estimate_is_optimistic_and_the_keyed_one_honest(method, data, key):
    """Nothing can beat a coin on new patients or later days."""
    plain, honest, amount = Evaluation(data), Evaluation(data), 5 if "cross" in method else 50
    model = clcentroid.create("j48", unpruned=True)
    getattr(plain, method)(model, data, amount)
    getattr(honest, method)(model, data, amount, **key)
    assert plain.percent_correct > 85
    assert honest.percent_correct < 62


def test_inner_validation_by_group_is_honest():
    data, new = patients(100, 16, drift=1e-6), patients(300, 1, seed=1).select([1, 2, 3, 4])
    plain, grouped = (
        clcentroid.create("cooperative", effort="fast", **options).build_classifier(data)
        for options in ({}, {"group": "patient"})
    )
    assert min(stage.validation_error for stage in plain.history) < 0.1
    assert min(stage.validation_error for stage in grouped.history) > 0.35
    assert plain.distributions_for_instances(new).max(axis=1).mean() > 0.75
    assert grouped.distributions_for_instances(new).max(axis=1).mean() < 0.62


def test_intervals_by_time_hold_for_the_future():
    data = series(3000, numeric=True)
    past, future = data[data.values("day") < 800], data[data.values("day") >= 800]

    def coverage(**options):
        model = clcentroid.create("cooperative", effort="fast", **options).build_classifier(past)
        lower, upper = model.predict_interval(future, 0.9).T
        return np.mean((lower <= future.classes) & (future.classes <= upper))

    assert coverage() < 0.5
    assert coverage(time="day") > 0.75


@pytest.mark.slow
def test_the_final_fit_has_the_newest_rows():
    random = np.random.default_rng(0)
    day, x = np.arange(3000) // 3, random.normal(size=3000)
    classes = np.where((day >= 950) & (x > 0), 2, x > 0)  # a class that only the newest rows have
    data = Instances.from_arrays(np.c_[day, x], classes, names=["day", "x"])
    model = clcentroid.create("cooperative", effort="fast", time="day").build_classifier(data)
    assert model.predict([[1000, 1.0], [500, 1.0]]).tolist() == ["2", "1"]


def test_target_codes_do_not_come_from_a_row_s_own_group():
    def inputs_of_ward(data):
        targets = Targets.of_classes(data.classes, data.weights)
        options = Options(EFFORTS["fast"], "full", 1, 0, 10, Clock(), 1, None)
        task = Task(data, lambda _: targets, options, attributes=[data.index_of("ward")])
        return len(Folds(task).whole.encoding.inputs)

    data = patients(50, 16, drift=1e-6)
    assert inputs_of_ward(data) > 1
    assert inputs_of_ward(by(data, group="patient")) == 1  # its labels, and no code


def test_blocks_hold_whole_groups():
    data = by(table_of(np.arange(4000) // 8), group="key")
    blocks = ShuffledBlocks([data], 1, Clock())
    assert blocks.halve()
    first, second = (block.row_keys.values for block in blocks)
    assert len(first) + len(second) == len(data)
    assert len(np.intersect1d(first, second)) <= 2  # the first block has a row of each class


class Recorder(Majority):
    seen = []  # noqa: RUF012 - shared on purpose

    def _fit(self, data):
        self.seen.append(data)
        super()._fit(data)


@pytest.mark.parametrize("composite", ["sads", "psbml"])
def test_bases_get_the_groups_and_not_their_attribute(composite):
    data = patients(60, 5)
    data = Instances(
        [Attribute("patient"), *data.attributes[1:]], [data.columns[3], *data.columns[1:]]
    )
    options = {"grid": 2, "epochs": 1} if composite == "psbml" else {"cross_fit": 2}
    model = clcentroid.create(composite, base=Recorder(), **options)
    Recorder.seen.clear()
    Evaluation(data).crossvalidate_model(model, data, 2, group="patient")
    assert Recorder.seen
    for table in Recorder.seen:
        assert "patient" not in table.attribute_names()
        assert (
            len(set(zip(table.row_keys.values, table.values("y"), strict=True)))
            == table.row_keys.count
        )


@pytest.mark.parametrize(
    "words",
    [
        "cooperative --effort fast --group patient",
        "--group 1 cooperative --effort fast --ignore patient",
        "sads -W cooperative -- --effort fast --group patient",
    ],
)
def test_the_flag_reaches_the_folds_and_the_model(cli, words):
    data = patients(40, 4)
    clcentroid.save(data, "data.csv")
    start = "evaluate", "-t", "data.csv", "-split-percentage", 50, "-d", "m", "--json"
    assert json.loads(cli(*start, *words.split()).out)["test_split"]["group"] == "patient"
    model = clcentroid.load_model("m")
    assert getattr(model, "base", model).group == "patient"
    assert len(model.predict(data.select([1, 2, 3]))) == len(data)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("evaluate j48 --group patient --time x", "not by both"),
        ("evaluate j48 --group patinet", "did you mean 'patient'"),
        ("evaluate j48 --group class", "cannot be the group too"),
        ("evaluate j48 --group patient", "only 4 groups, too few for 10 folds; ask for at most 4"),
        ("evaluate j48 --time patient", "is unknown"),
        ("evaluate sads --time x -W cooperative -- --group patient", "differ"),
        ("compare j48 --time y -x 4", "only 4 times, too few for 4 folds"),
        ("train cooperative --group patient --time x -d m", "not by both"),
    ],
)
def test_what_cannot_be_validated_is_refused(cli, words, cause):
    clcentroid.save(patients(4, 5), "data.csv")
    verb, *rest = words.split()
    cli(verb, "-t", "data.csv", "--quiet", *rest).refused(cause)


def test_a_store_keeps_plain_and_grouped_runs_apart():
    data = patients(100, 5)

    def score(**key):
        comparison = clcentroid.compare("j48 -U", data, runs=2, store="runs.db", **key)
        return comparison.scores("data", "j48 -U").mean()

    assert score() > 75 > 65 > score(group="patient")
    assert score() > 75
    with closing(sqlite3.connect("runs.db")) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (4,)


def test_unset_options_are_no_part_of_a_stored_run_s_key():
    plain, grouped = (
        json.loads(run_key({"classifier": clcentroid.create("cooperative", group=group)}))
        for group in (None, "patient")
    )
    assert {"group", "time"}.isdisjoint(plain["classifier"]["options"])
    assert grouped["classifier"]["options"]["group"] == "patient"


def test_repeating_the_same_folds_in_time_is_no_more_evidence():
    once, thrice = (
        clcentroid.compare(["j48", "naive-bayes"], series(600), folds=4, time="day", runs=runs)
        for runs in (None, 3)
    )
    assert len(once.scores("data", "j48")) == 4
    p_values = [comparison.p_value("data", "j48", "naive-bayes") for comparison in (once, thrice)]
    assert p_values[0] == pytest.approx(p_values[1])
