"""Shapes as tables: reading them, editing them, and rounding them into a scorecard."""

import copy
import csv
import io
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models.cooperative.common import assert_adds_up, effects_at, trained

import clcentroid
from clcentroid import ClcentroidError, Instances, plots
from clcentroid.sklearn import CooperativeClassifier, J48Classifier

JOBS = {"cook": 0.0, "=1+1": 0.5, "007": -0.5, "NA": 0.2, "a, b; c": -0.2}
KINDS = {
    "two": (lambda y: np.where(y > 2, "bad", "a"), {"max_centroids": 0}),
    "three": (lambda y: np.array([*"pqr"])[np.digitize(y, [-1, 2])], {"max_centroids": 0}),
    "number": (lambda y: 500 + 100 * y, {"max_centroids": 0}),
    "count": (lambda y: np.exp(y / 3), {"max_centroids": 0, "loss": "poisson"}),
    "prototypes": (lambda y: np.where(y > 2, "bad", "a"), {"max_centroids": 12}),
    "monotone": (lambda y: 500 + 100 * y, {"max_centroids": 0, "monotone": "debt=+"}),
}


@cache
def table(kind, count=2500):
    """Odd prices matter, which no curve can follow. Debt matters more for men."""
    random = np.random.default_rng(count)
    debt, price = random.normal(size=count).round(3), random.integers(-12, 12, count)
    sex, job = random.choice(["f", "m"], count), random.choice([*JOBS], count)
    days, is_gap = random.integers(0, 900, count), random.random(count) < 0.1
    y = np.where(is_gap, 1, debt * (0.5 + 1.5 * (sex == "m"))) + 2 * (price % 2) + days / 900
    y += 2 * (sex == "m") + np.vectorize(JOBS.get)(job) + random.logistic(size=count) - 2.5
    columns = {"debt": np.where(is_gap, np.nan, debt), "price": price / 2, "sex": sex, "job": job}
    columns |= {"since": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "one": 1.0}
    return Instances.from_frame(pd.DataFrame(columns | {"y": KINDS[kind][0](y)}))


@cache
def _trained(kind):
    return trained(table(kind), effort="fast", **KINDS[kind][1])


def case(kind):
    return copy.deepcopy(_trained(kind)), table(kind)


def scores(model, data):
    """In the units of the effects."""
    answers = model.distributions_for_instances(data)
    if data.class_attribute.is_numeric:
        return np.log(answers) if model.loss == "poisson" else answers
    logs = np.log(answers)
    return np.diff(logs) if data.num_classes == 2 else logs - logs.mean(axis=1, keepdims=True)


def summed(model, data):
    shapes = model.shapes()
    return shapes.base + sum(effects_at(shapes, data, name) for name in shapes)


def with_values(data, **values):
    return Instances.from_frame(data.to_frame().assign(**values))


@pytest.mark.parametrize("kind", ["two", "three", "number", "count"])
def test_the_tables_are_the_model_also_between_and_beyond_the_training_values(kind):
    model, data = case(kind)
    prices, shape = np.linspace(-7, 7, len(data)), model.shapes()["price"]
    prices[: len(shape)] = shape.values("value")
    assert np.nanmin(np.diff(shape.values("value"))) < 1e-9  # it has jumps
    rows = with_values(data, price=prices, debt=2 * data.values("debt"), job="unheard of")
    np.testing.assert_allclose(
        summed(model, rows), scores(model, rows), atol=1e-6 * scores(model, rows).std()
    )


def test_a_table_has_the_shares_of_the_rows_and_a_mean_of_0():
    model, data = case("two")
    shapes, frame = model.shapes(), data.to_frame()
    jobs, debts = shapes["job"].to_frame(), shapes["debt"].to_frame()
    assert list(jobs) == ["value", "effect", "lower", "upper", "share"]
    shares = frame.job.value_counts(normalize=True)[list(jobs.value[:-1])]
    np.testing.assert_allclose(jobs.share, [*shares, 0], atol=1e-6)
    assert debts.share.iloc[-1] == pytest.approx(frame.debt.isna().mean())
    assert ((debts.lower < debts.effect) & (debts.effect < debts.upper)).all()
    assert all(abs(effects_at(shapes, data, name).mean()) < 1e-6 for name in shapes)
    assert not shapes["one"].values("effect").any()
    assert "effect q" in case("three")[0].shapes()["job"].attribute_names()
    assert "y" not in shapes
    with pytest.raises(ClcentroidError, match="did you mean 'debt'"):
        shapes["dept"]


def test_it_says_what_the_shapes_leave_to_the_prototypes_and_which_pair_does_that():
    model, data = case("prototypes")
    whole, shapes = scores(model, data), model.shapes()
    rest = whole - summed(model, data)
    assert abs(rest.mean()) < 1e-3
    assert shapes.explained == pytest.approx(1 - rest.var() / whole.var(), abs=1e-3)
    assert f"account for {shapes.explained:.1%}" in " ".join(str(model).split())
    first = model.interactions().to_frame().iloc[0]
    assert {first["first"], first["second"]} == {"debt", "sex"}
    assert 0.6 * rest.std() < first.strength < rest.std()
    grid = shapes.interaction("sex", "debt").to_frame()
    men = grid[(grid["first"] == "m") & (grid["second"] != "missing")]
    assert men.effect.iloc[0] < -0.2 < 0.2 < men.effect.iloc[-1]
    assert not len(case("two")[0].interactions())


@pytest.mark.parametrize("kind", ["two", "three", "number", "count"])
def test_a_removed_attribute_has_no_say_and_the_total_is_kept(kind):
    model, data = case(kind)
    before = model.distributions_for_instances(data)
    others = effects_at(model.shapes(), data, "debt")
    model.predict_one(data.to_frame().iloc[0].to_dict())
    model.set_shape("sex", 0).set_shape("price", 0).save("edited.model")
    model = clcentroid.load_model("edited.model")
    after = model.distributions_for_instances(data)
    assert np.abs(after / before - 1).mean() > 0.1
    np.testing.assert_allclose(after.mean(axis=0), before.mean(axis=0), 1e-6, 0.02)
    swapped = with_values(data, sex="f", price=0.5)
    np.testing.assert_array_equal(model.distributions_for_instances(swapped), after)
    np.testing.assert_allclose(effects_at(model.shapes(), data, "debt"), others)
    assert [edit.attribute for edit in model.shapes().edits] == ["sex", "price"]
    assert "The shape of sex was removed" in " ".join(str(model).split())
    assert not len(model.segments())
    assert model.relevance()["sex"] == 0
    assert not model.contributions(data)[:, :, [1, 2]].any()
    assert_adds_up(model, data[:50])
    if data.class_attribute.is_numeric:
        low, high = model.predict_interval(data, 0.9).T
        assert 0.8 < ((low <= data.classes) & (data.classes <= high)).mean() < 0.96


def test_the_segments_follow_an_edit_if_it_has_the_training_rows(cli):
    model, data = case("two")
    assert "sex is" in "".join(model.segments().to_frame().traits)
    model.save("m")
    clcentroid.save(data, "rows.arff")
    cli("edit", "-l", "m", "--remove", "sex", "-t", "rows.arff", "-d", "new")
    for one in clcentroid.load_model("new"), case("two")[0].set_shape("sex", 0, data.to_frame()):
        segments, named = one.segments().to_frame(), one.explain(data).values("segment")
        assert "sex" not in "".join(segments.traits)
        assert np.bincount(named.astype(int))[1:].tolist() == segments.rows.tolist()
    for rows in data[:100], data.to_frame().drop(columns="y"):
        assert not len(model.set_shape("sex", 0, rows).segments())


def test_what_an_edit_cannot_renew_is_said_to_be_from_before(cli):
    model = case("prototypes")[0]
    assert not any("before_edits" in one for one in model.segments().to_dicts())
    model.set_shape("sex", 0).save("m")
    assert all(one["before_edits"] for one in model.segments().to_dicts())
    assert "segment" not in model.explain(table("prototypes")).attribute_names()
    for text in cli("show", "m", "--segment", 1).out, model._repr_html_(), str(model):
        assert "before the model was edited" in " ".join(text.split())
    assert "Before the edits, the shapes accounted for" in " ".join(text.split())


def test_a_shape_that_is_put_back_is_relevant_again():
    model = case("number")[0]
    shape, share = model.shapes()["sex"], model.relevance()["sex"]
    model.set_shape("sex", 0).set_shape("sex", shape)
    assert model.relevance()["sex"] == pytest.approx(share, rel=0.2)


def test_the_total_of_given_rows_is_kept_exactly():
    model, data = case("two")
    men = data[data.columns[2] == 1]
    before = model.distributions_for_instances(men).mean(axis=0)
    model.set_shape("sex", {"f": 0, "m": 0}, men)
    np.testing.assert_allclose(model.distributions_for_instances(men).mean(axis=0), before, 1e-3)
    assert not model.shapes()["sex"].values("effect").any()


@pytest.mark.parametrize("kind", ["two", "prototypes"])
def test_a_new_shape_is_what_was_asked_for_and_nothing_else_changes(kind, caplog):
    model, data = case(kind)
    before, prices = scores(model, data) - summed(model, data), data.values("price")
    wanted = pd.DataFrame({"value": [3, -4, 0, 0], "effect": [4, 0, 1, 3]})
    model.set_shape("price", wanted).set_shape("job", {"007": 2})
    truth = np.where(
        prices <= 0, np.interp(prices, [-4, 0], [0, 1]), np.interp(prices, [0, 3], [3, 4])
    )
    found = effects_at(model.shapes(), data, "price")[:, 0]
    np.testing.assert_allclose(found, truth - truth.mean(), atol=0.01)
    assert np.ptp(found - truth) < 1e-5
    np.testing.assert_allclose(scores(model, data) - summed(model, data), before, atol=1e-5)
    assert np.isnan(model.shapes()["price"].values("lower")).all()
    assert ("the prototypes use 'price' too" in caplog.text) == (kind == "prototypes")
    assert ("prototypes still use it" in " ".join(str(model).split())) == (kind == "prototypes")
    row = data.to_frame().iloc[0].to_dict()
    assert model.distribution_for_instance(row) == pytest.approx(
        model.distributions_for_instances(data)[0]
    )
    if kind == "two":
        np.testing.assert_allclose(
            np.diff(model.contributions(data), axis=1)[:, 0, 1], found, atol=1e-5
        )


@pytest.mark.parametrize(
    ("kind", "name", "shape", "cause"),
    [
        ("two", "y", 0, "is the class"),
        ("two", "job", {"cock": 1}, "no row for 'cock'.*'cook'"),
        ("two", "job", {"cook": np.nan}, "is missing"),
        ("two", "job", {"cook": "much"}, "needs a number"),
        ("two", "job", 1, "must be 0, a dict"),
        ("two", "debt", {"high": 1}, "shape of 'debt'.*'high'"),
        ("two", "debt", {None: 1}, "one finite value"),
        ("three", "sex", {"f": 0}, "3 numbers, one for each class"),
        ("monotone", "debt", {-1: 0, 0: 50, 1: 40}, "may only rise"),
    ],
)
def test_a_wrong_shape_is_refused_and_the_model_stays(kind, name, shape, cause):
    model, data = case(kind)
    before = model.distributions_for_instances(data)
    with pytest.raises(ClcentroidError, match=cause):
        model.set_shape(name, shape)
    np.testing.assert_array_equal(model.distributions_for_instances(data), before)


def test_an_update_does_not_undo_an_edit():
    model, data = case("monotone")
    model.set_shape("debt", {-1: 0, 0: 50, 1: 50})
    with pytest.raises(ClcentroidError, match="undo this model's edits"):
        model.update(data)


def through_a_spreadsheet(text, separator, change):
    """Which sorts the rows, drops quotes, keeps ten digits, and changes some letters' case."""

    def cell(given):
        try:
            return f"{float(given):.10g}".replace(".", "," if separator == ";" else ".")
        except ValueError:
            return given

    (names, *rows), out = csv.reader(io.StringIO(text)), io.StringIO()
    rows = [
        [a, v if a == "job" else cell(v), *map(cell, rest)] for a, v, *rest in map(change, rows)
    ]
    rows.sort(key=lambda row: row[0])
    rows[-1][0] = rows[-1][0].upper()
    csv.writer(out, delimiter=separator).writerows([[name.title() for name in names], *rows])
    Path("shapes.csv").write_text(out.getvalue(), "utf-8-sig")


@pytest.mark.parametrize(("kind", "separator"), [("two", ";"), ("three", ","), ("prototypes", ",")])
def test_edit_reads_back_what_show_gives(cli, kind, separator):
    model, data = case(kind)
    model.save("m")
    text, words = cli("show", "m", "--shapes").out, ("edit", "-l", "m", "--shapes", "shapes.csv")
    assert ",=1+1" not in text
    through_a_spreadsheet(text, separator, lambda row: row)
    cli(*words, "-d", "new").refused("has already")

    def halved(row):
        is_own = row[0] in ("price", "job", "since")
        return [*row[:2], *(float(x) / 2 if is_own and x != "?" else x for x in row[2:])]

    through_a_spreadsheet(text, separator, halved)
    assert (
        "edited: 'job', 'price', 'since', 'sex'" in cli(*words, "--remove", "sex", "-d", "new").err
    )
    old, new = model.shapes(), clcentroid.load_model("new").shapes()
    for name, factor in {"price": 0.5, "job": 0.5, "since": 0.5, "debt": 1, "sex": 0}.items():
        wanted = factor * effects_at(old, data, name)
        np.testing.assert_allclose(effects_at(new, data, name), wanted, atol=1e-4)


def test_the_commands_refuse_what_they_cannot_do(cli, iris):
    for kind in "two", "three", "number", "prototypes":
        case(kind)[0].save(kind)
    clcentroid.create("j48").build_classifier(iris).save("tree")
    cli("show", "three", "--scorecard").refused("two classes", "has 3")
    cli("show", "number", "--scorecard").refused("two classes", "is numeric")
    cli("show", "prototypes", "--scorecard").refused("--max-centroids 0")
    cli("show", "two", "--scorecard", "--double", 0).refused("above 0")
    cli("show", "two", "--double", 40).refused("needs --scorecard")
    cli("show", "two", "--shapes", "--scorecard").refused("--shapes", "--scorecard")
    cli("show", "tree", "--shapes").refused("j48 has no shapes")
    cli("edit", "-l", "two", "-d", "new").refused("--shapes")
    cli("plot", "interactions", "-l", "two", "--output", "a.png").refused("no prototypes")
    for text, cause in ("a,b\nsex,1", "columns"), ("attribute,value,effect\nsx,f,1", "'sex'"):
        Path("shapes.csv").write_text(text)
        cli("edit", "-l", "two", "--shapes", "shapes.csv", "-d", "new").refused(cause)
    assert not Path("new").exists()


def test_a_scorecard_keeps_to_its_scale_and_knows_what_rounding_costs(cli):
    model, data = case("two")
    model.set_shape("price", 0).set_shape("debt", {-2: -3, 2: 3}).save("m")
    card, coarse = model.scorecard(), model.scorecard("a", 500, 1, 40, ranges=2)
    odds = scores(model, data)[:, 0]
    for own, exact in (
        (card, 600 - 20 * np.log2(50 * np.exp(odds))),
        (coarse, 500 + 40 * odds / np.log(2)),
    ):
        errors = own.scores(data) - exact
        assert abs(errors.mean()) < 1.5
        assert own.rounding == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.25)
    shares = card.probabilities(data)
    np.testing.assert_allclose(600 - 20 * np.log2(50 * shares / (1 - shares)), card.scores(data))

    rows = card.table.to_frame()
    assert "price" not in set(rows.attribute)
    debts = rows[rows.attribute == "debt"]
    edge = float(debts.value.iloc[0].removeprefix("up to "))
    assert debts.share.iloc[0] == pytest.approx(np.mean(data.values("debt") <= edge), abs=0.015)
    probes = with_values(data[[0, 0, 0]], debt=[edge, edge + 1e-6, np.nan])
    np.testing.assert_array_equal(
        np.diff(card.scores(probes)), np.diff(debts.points.iloc[[0, 1, -1]])
    )
    assert str(card).strip() in cli("show", "m", "--scorecard").out
    assert f"about {card.rounding:.1f} points" in " ".join(str(card).split())


def test_the_pictures_draw_the_tables():
    model = case("prototypes")[0]
    figure, debts = plots.shapes(model, attributes=["debt", "job", "since"]), model.shapes()["debt"]
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), debts.to_numpy()[:-1, :2])
    assert [one.get_text() for one in figure.axes[1].get_xticklabels()] == sorted(JOBS)
    ax = plots.interactions(model).axes[0]
    cells = model.shapes().interaction(ax.get_xlabel(), ax.get_ylabel()).values("effect")
    np.testing.assert_allclose(np.sort(ax.images[0].get_array().compressed()), np.sort(cells))


def test_the_estimators_offer_the_same():
    frame = table("two").to_frame()[:600]
    x, y = frame[["debt", "sex"]], frame.y == "bad"
    estimator = CooperativeClassifier(max_centroids=0, effort="fast").fit(x, y)
    before, twin = estimator.predict_proba(x), copy.copy(estimator)
    assert estimator.shapes()["sex"].values("effect")[1] > 0.3
    assert not len(estimator.interactions())
    assert np.abs(estimator.scorecard(True).probabilities(x) - before[:, 1]).mean() < 0.03
    after = estimator.set_shape("sex", 0, x).predict_proba(x)
    np.testing.assert_array_equal(after, estimator.predict_proba(x.assign(sex="f")))
    np.testing.assert_allclose(after.mean(axis=0), before.mean(axis=0), 1e-3)
    np.testing.assert_array_equal(twin.predict_proba(x), before)
    with pytest.raises(ValueError, match="no row for 'x'"):
        estimator.set_shape("sex", {"x": 1})
    assert not hasattr(J48Classifier(), "shapes")
