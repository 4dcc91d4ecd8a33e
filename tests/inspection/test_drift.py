"""A shifted attribute is named once, and ordinary rows get no notice."""

import numpy as np
import pandas as pd
import pytest

import clcentroid
from clcentroid import Evaluation, Instances
from clcentroid.inspection.drift import Watch


def shifts(model, *frames):
    watch = Watch(model.training_profile())
    for frame in frames:
        watch.add(Instances.from_frame(frame))
    return watch.shifts()


def every_third(column, value):
    return column.where(column.index % 3 > 0, value)


@pytest.mark.parametrize(
    ("name", "spoiled", "words"),
    [
        ("income", lambda x: x * 100, "100% of its values above"),
        ("income", lambda x: x / 12, "other units?"),
        ("income", lambda x: every_third(x, -999), "33% of its values below"),
        ("income", lambda x: x * np.inf, "100% of its values above"),
        ("change", lambda x: x / 100, "of zero"),
        ("bonus", lambda x: x / 100, "100% of its non-zero values below"),
        ("bonus", lambda x: x * 100, "100% of its non-zero values above"),
        ("since", lambda x: x - pd.Timedelta(days=18_000), "below 2020-01-01"),
        ("income", lambda x: every_third(x, None), "is missing in 33% of rows, against none in"),
        ("town", lambda x: x.where(x.index < 0), "is missing in 100% of rows, against 27% in"),
    ],
)
def test_it_says_which_attribute_has_shifted_and_how(model, customers, name, spoiled, words):
    frame = customers(300)
    found = shifts(model, frame.assign(**{name: spoiled(frame[name])}))
    assert list(found) == [name]
    assert words in found[name]


def test_a_label_that_training_only_declared_is_named(model, customers, caplog):
    frame = customers(300)
    model.predict(frame.assign(job=every_third(frame.job, "pilot")))
    assert "does not know count as missing: 'pilot' of 'job'" in caplog.text


def test_ordinary_rows_pass_in_any_number_and_order(model, customers):
    for seed, rows in enumerate([0, 1, 2, 10, 12, 30, 100, 1000] * 3):
        assert not shifts(model, customers(rows, seed))
    frame = customers(5000).sort_values("income")
    blocks = [frame[first : first + 250] for first in range(0, 5000, 250)]
    assert shifts(model, blocks[0])
    assert not shifts(model, *blocks)


def test_later_dates_and_one_label_s_rows_are_no_shift(model, customers):
    frame = customers(600).query("job == 'cook'")
    assert not shifts(model, frame.assign(since=frame["since"] + pd.Timedelta(days=90)))


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_command_gives_one_notice_and_leaves_unknown_labels_theirs(
    model, customers, cli, command
):
    model.save("m.model")
    frame = customers(200).assign(since="2020-01-01T12:00:00.000")
    frame.to_csv("usual.csv", index=False)
    assert not cli(command, "-l", "m.model", "-T", "usual.csv").err
    frame.assign(income=frame["income"] * 100, change=None, job="chef").to_csv("new.csv")
    labels, shifted = cli(command, "-l", "m.model", "-T", "new.csv").err.splitlines()
    assert "'chef' of 'job'" in labels
    assert shifted.startswith("clcentroid: new.csv differs from the training rows")
    assert [name for name in frame if f"'{name}'" in shifted] == ["income", "change"]


def test_python_gets_the_notice(model, customers, caplog):
    frame = customers(100).eval("income = income * 100")
    model.predict(data := Instances.from_frame(frame))
    Evaluation(data).test_model(model, frame)
    assert ["'income' has 100%" in message for message in caplog.messages] == [True, True]


def test_a_split_of_sorted_rows_gets_none(caplog):
    line = Instances.from_arrays(np.arange(200.0)[:, None], np.arange(200.0), numeric_class=True)
    model = clcentroid.create("cooperative", effort="fast", epochs=2)
    Evaluation(line).evaluate_train_test_split(model, line, 66, seed=None)
    assert not caplog.messages


def test_labels_too_rare_to_be_kept_are_no_shift_until_there_are_more():
    random = np.random.default_rng(0)
    effects, shops = random.normal(size=1000), random.integers(0, 1000, 3000)
    frame = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "sales": effects[shops]})
    frame["shop"] = frame["shop"].astype("category")
    frame.insert(0, "noise", random.random(3000))  # or a shop's rows would be copies of one
    model = clcentroid.create("cooperative", effort="fast", epochs=10)
    model.build_classifier(Instances.from_frame(frame[:1500]))
    assert "(other)" in model.header.attribute_by_name("shop").values
    assert not shifts(model, frame[1500:])
    assert "unknown labels in 100%" in shifts(model, frame[1500:].assign(shop="new"))["shop"]


def drift(model, frame):
    return model.drift(frame).to_frame().set_index("attribute")


def test_the_stability_index_follows_its_formula():
    random = np.random.default_rng(0)

    def rows(shift, shares):
        x, job = random.normal(shift, size=2000), random.choice(["a", "b", None], 2000, p=shares)
        return pd.DataFrame({"x": x, "job": job, "y": x + (job == "a")})

    def psi(then, now):
        return np.sum((now - then) * np.log(now / then))

    old, new = rows(0, [0.5, 0.3, 0.2]), rows(0.5, [0.2, 0.7, 0.1])
    model = clcentroid.create("cooperative", effort="fast", epochs=2).build_classifier(old)
    table, deciles = drift(model, new), [-np.inf, *old.x.quantile(np.arange(1, 10) / 10), np.inf]
    by_decile = np.histogram(new.x, deciles)[0] / 2000
    assert table.psi["x"] == pytest.approx(psi(0.1, by_decile), rel=0.02)
    jobs = [frame.job.value_counts(normalize=True, dropna=False) for frame in (old, new)]
    assert table.iloc[0][["psi", "bin", "share"]].tolist() == pytest.approx(
        [psi(*jobs), "b", jobs[1]["b"]]
    )
    assert drift(model, old).psi.max() < 1e-9
    assert drift(model, old.replace({"job": {"a": "c"}})).psi["job"] > 5


def test_a_constant_may_drift_either_way():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 50), "fee": 3.0, "y": [*"ab"] * 25})
    model = clcentroid.create("cooperative", effort="fast", epochs=2).build_classifier(frame)
    assert drift(model, frame).psi["fee"] == 0
    for fee, words in (2, "below 3"), (4, "over 3"):
        fees = np.where(frame.x < 0.5, fee, 3)
        assert drift(model, frame.assign(fee=fees)).bin["fee"] == words


def test_chance_alone_seldom_exceeds_its_bound(model, customers):
    tables = pd.concat([drift(model, customers(60, seed)) for seed in range(1, 41)])
    assert (tables.psi > 0.1).mean() > 0.2  # the usual rule, which does not suit so few rows
    assert (tables.psi > tables.chance).mean() < 0.04
    with pytest.raises(clcentroid.ClcentroidError, match="lacks the attribute 'income'"):
        model.drift(customers(60).drop(columns="income"))
