"""What `show` says of a segment is true of its rows, and fits the terminal."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, TINY, segment_lines, written

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.display import width_of
from clcentroid.inspection.conditions import found_conditions
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.text import leading_shares, model_text
from clcentroid.inspection.wording import number_text, share_text

SAVED = ROOT / "tests/models/saved"
ODD = "two\nlines\x1b[31m\t\u2028", "顧客の年齢" * 12, "<script>$x$" + "long" * 40


@pytest.fixture(scope="module")
def odd(penguins):
    """The penguins under awkward names and labels, and with weights."""
    attributes = [
        Attribute(f"{ODD[i % 3]}{i}", a.type, [f"{ODD[k]}{k}" for k in range(a.num_values)])
        for i, a in enumerate(penguins.attributes)
    ]
    return Instances(attributes, penguins.columns, weights=np.arange(344) % 3 + 1)


@pytest.fixture(scope="module")
def models(odd):
    options = {"cooperative": {"map": "scaling", "effort": "fast"}, "single": TINY}
    names = "cooperative", "single", "j48", "naive-bayes", "svm"
    return {n: clcentroid.create(n, **options.get(n, {})).build_classifier(odd) for n in names}


def shown_json(cli, model):
    model.save("m.model")
    return json.loads(cli("show", "m.model", "--json").out, parse_constant=pytest.fail)


def meets(data, trait):
    attribute, values = data.attribute_by_name(trait["attribute"]), data.values(trait["attribute"])
    if "over" in trait:
        low, high = trait["over"], trait["up_to"]
        return (values > (-np.inf if low is None else low)) & (
            values <= (np.inf if high is None else high)
        )
    value = trait.get("is", trait.get("is_not"))
    if value is None:
        return np.isnan(values) == ("is" in trait)
    code = attribute.index_of(value) if attribute.is_nominal else value
    return (values == code) == ("is" in trait)


def assert_true_of(data, is_own, trait):
    for key, rows in (("share_here", is_own), ("share_elsewhere", ~is_own)):
        share = np.average(meets(data, trait)[rows], weights=data.weights[rows])
        assert trait[key] == pytest.approx(share, abs=0.01)
    assert trait["share_here"] >= trait["share_elsewhere"] + 0.09


@pytest.mark.parametrize("name", ["cooperative", "single"])
def test_the_figures_are_those_of_the_rows_that_explain_names(cli, models, odd, name):
    model, segments = models[name], shown_json(cli, models[name])["segments"]
    winners, prototypes = model.explain(odd).values("prototype"), model.prototypes()
    order = [(prototypes.classes[one["prototype"] - 1], -one["purity"]) for one in segments]
    assert order == sorted(order)
    assert list(segment_lines(model)) == [one["prototype"] for one in segments]
    for one in segments:
        is_own, prototype = winners == one["prototype"], prototypes[one["prototype"] - 1]
        weights, is_right = odd.weights[is_own], odd.classes[is_own] == prototype.get_value(7)
        assert (one["rows"], one["outcome"]) == (weights.sum(), prototype.get_string_value(7))
        assert one["share"] == pytest.approx(weights.sum() / odd.weights.sum())
        assert one["purity"] == pytest.approx(np.average(is_right, weights=weights))
        base_rate = np.average(odd.classes == prototype.get_value(7), weights=odd.weights)
        assert (one["rate"], one["base_rate"]) == pytest.approx((one["purity"], base_rate))
        lengths, typical = odd.values(1)[is_own], one["values"][odd.attributes[1].name]
        for side in lengths < typical, lengths > typical:
            assert np.average(side, weights=weights) <= 0.5
        assert len(one["traits"]) == 3
        for trait in one["traits"]:
            assert_true_of(odd, is_own, trait)


@pytest.mark.parametrize("name", ["sads", "mads", "psbml"])
def test_a_base_model_is_described_by_the_rows_that_it_was_trained_on(cli, penguins, name):
    base = clcentroid.create("single", **TINY)
    own = {"epochs": 2, "grid": 2} if name == "psbml" else {}
    data = penguins.with_class("sex")
    model = clcentroid.create(name, base=base, **own).build_classifier(data)
    parts = list(shown_json(cli, model)["parts"].values())
    assert parts
    for part in parts:
        assert "position" not in part["text"]
        assert all("share_here" in t for one in part["segments"] for t in one["traits"])
    if name == "sads":
        known = data[data.classes >= 0]
        winners = model._base_models[0].explain(known).values("prototype")
        for one in parts[0]["segments"]:
            assert one["traits"]
            for trait in one["traits"]:
                assert_true_of(known, winners == one["prototype"], trait)


@pytest.fixture(scope="module")
def claims():
    """A rare first class, which no row is predicted to have. With gaps, many labels and weights."""
    random = np.random.default_rng(0)
    age, town = random.uniform(18, 80, 9000), random.integers(0, 60, 9000)
    alarm = random.choice(["No", "Yes", "No car", None], 9000)
    age[::7] = np.nan
    odds = 1.5 * (age < 25) + 1.2 * np.isnan(age) + (alarm == "No") + 1.5 * (town < 3) - 4.5
    is_claim = random.logistic(size=9000) < odds
    frame = pd.DataFrame({"age": age, "alarm": alarm, "town": [f"t{n}" for n in town]})
    data = Instances.from_frame(frame.assign(y=np.where(is_claim, "claim", "quiet")))
    data = Instances(data.attributes, data.columns, weights=np.arange(9000) % 3 + 1)
    return clcentroid.create("cooperative", effort="fast").build_classifier(data), data


def meets_clause(frame, clause):
    column = frame[clause["attribute"]]
    if "over" in clause:
        bounds = pd.Series([clause["over"], clause["up_to"]], dtype=float).fillna({0: -99, 1: 99})
        return column.between(*bounds, "right") | (column.isna() & clause["or_missing"])
    labels = clause.get("in", clause.get("not_in"))
    return (column.isin(labels) | (column.isna() & (None in labels))) == ("in" in clause)


def test_a_rule_picks_out_exactly_the_rows_that_it_counts_and_that_explain_names(cli, claims):
    model, data = claims
    segments, frame = shown_json(cli, model)["segments"], data.to_frame()
    named = clcentroid.load_model("m.model").explain(data).values("segment")
    assert [one["segment"] for one in segments] == list(segment_lines(model)) == sorted(set(named))
    for one in segments:
        is_own = np.all([meets_clause(frame, clause) for clause in one["traits"]], axis=0)
        assert (is_own == (named == one["segment"])).all()
        assert one["rows"] == pytest.approx(data.weights[is_own].sum())
        for key, rows in ("rate", is_own), ("base_rate", slice(None)):
            rate = np.average(frame.y[rows] == "claim", weights=data.weights[rows])
            assert one[key] == pytest.approx(rate)
        said = [f"{one['rate']:.1%}", "claim", f"{one['rate'] / one['base_rate']:.1f}×"]
        assert segment_lines(model)[one["segment"]][2:5] == said


def test_the_segments_of_a_rare_class_go_by_its_rate_and_find_its_causes(claims):
    segments = claims[0].segments()
    rates = segments.to_frame().rate
    assert rates.is_monotonic_decreasing
    assert rates.iloc[0] > 6 * rates.iloc[-1]
    text = "; ".join(segments.to_frame().traits)
    assert re.search(r"age up to 2\d(\.\d+)? or missing", text)
    assert re.search(r"alarm is No(;|$)", text)
    assert "is not No" not in text
    other = segments.about(1)
    assert other.order.tolist() == segments.order.tolist()[::-1]
    assert other[0].rate == pytest.approx(1 - rates.iloc[0])


def test_a_rule_names_a_few_labels_that_go_together():
    random = np.random.default_rng(0)
    town = random.choice([*"abcdefghij"], 900)
    frame = pd.DataFrame({"town": town, "y": random.normal(5 * np.isin(town, [*"beh"]), 0.1)})
    model = clcentroid.create("cooperative", effort="fast", max_centroids=0).build_classifier(frame)
    traits = model.segments().to_frame().traits.tolist()
    assert traits == ["town is b, e or h", "town is neither b, e nor h"]


def test_rules_fit_a_narrow_terminal(monkeypatch, claims):
    monkeypatch.setenv("COLUMNS", "45")
    first, text = claims[0].segments()[0], str(claims[0])
    assert max(map(width_of, text.splitlines())) <= 45
    figures = f"#1: {first.share}, {first.rows} rows, {first.outcome}, {first.note}"
    assert f"\n{figures}\n{first.traits[0].cells()[0]}\n" in text


def test_a_value_that_no_rule_foresees_gets_no_segment():
    x = np.random.default_rng(0).random((200, 1))
    data = Instances.from_arrays(x, 10 * x[:, 0], numeric_class=True)
    model = clcentroid.create("cooperative", effort="fast", max_centroids=0).build_classifier(data)
    named = model.explain(np.array([[np.inf], [-np.inf], [np.nan]])).values("segment")
    np.testing.assert_array_equal(named, [1, len(model.segments()), np.nan])
    assert "missing" not in "".join(model.segments().to_frame().traits)


def made_up(views, classes, cover, numeric=False):
    """Segments with one attribute, which is the prototype's position."""
    target = Attribute("y") if numeric else Attribute("y", "nominal", "ab")
    values = np.column_stack([np.arange(len(views)), classes]) * 1.0
    header = Instances([Attribute("x"), target])
    return Segments(header, values, np.array(views), np.array(cover) * 1.0, np.array([1.0, 0]))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (lambda x, k: x > 0.5, "x over 0.5"),
        (lambda x, k: (x > 0.3) & (x <= 0.6), "x over 0.3, up to 0.6"),
        (lambda x, k: np.isnan(x), "x missing"),
        (lambda x, k: k == 2, "k is 2"),
        (lambda x, k: k != 2, "k is not 2"),
        (lambda x, k: k <= 1, "k up to 1"),
    ],
)
def test_a_planted_rule_is_found(rule, words):
    random = np.random.default_rng(0)
    x, k = random.random(9000), random.integers(0, 5, 9000)
    x[::10] = np.nan
    data = Instances.from_arrays(np.c_[x, k], rule(x, k) * 1, names=["x", "k"])
    sizes = np.bincount(data.classes)
    segments = Segments(
        data.header(), np.eye(2, 3, 1), np.zeros(2, int), np.c_[sizes, sizes], np.array([1, 1, 0])
    )
    conditions = found_conditions(segments, data, data.classes[None], np.empty(0, int))
    (trait,) = conditions.of(1, data)  # the other attribute says nothing
    assert trait.cells()[0] == words
    assert_true_of(data, data.classes == 1, trait.to_dict())


def test_the_most_informative_view_comes_first_and_a_rare_class_is_not_left_out():
    cover = [[500, 400], [30, 10], *([size, size] for size in range(11, 41)), [2, 2]]
    segments = made_up([0, 0] + [1] * 31, [0, 1] + [0] * 30 + [1], cover)
    text = model_text("m", segments, None)
    assert list(segment_lines(text)) == [*range(32, 23, -1), 33]
    left = sum(range(11, 32)) / (sum(range(11, 41)) + 2)
    said = f"Not shown: 21 more segments, with {left:.1%} of the rows; and 2 segments in 1 other"
    assert said in " ".join(text.split())
    whole = model_text("m", segments, None, is_whole=True)
    assert list(segment_lines(whole)) == [*range(32, 2, -1), 33, 1, 2]
    assert "Not shown" not in whole


def test_the_lowest_and_highest_numbers_are_shown():
    means, cover = [*[5] * 18, -70, 90], [[100 - n, 1] for n in range(20)]
    segments = made_up([0] * 20, means, cover, numeric=True)
    assert segments.leading.tolist() == [*range(8), 18, 19]
    weights = np.array(cover)[:, 0]
    mean = np.average(means, weights=weights)
    deviation = np.sqrt(np.average((means - mean) ** 2, weights=weights) + 1)
    assert segments.all_rows().outcome == f"{mean:.4g} ± {deviation:.3g}"


@pytest.mark.parametrize("columns", [None, 24, 50, 132])
@pytest.mark.parametrize("name", ["cooperative", "single", "naive-bayes", "svm"])
def test_it_fits_the_terminal(cli, monkeypatch, models, name, columns):
    monkeypatch.setenv("COLUMNS", str(columns or ""))
    models[name].save("m.model")
    for flags in [[], ["--all"]] + [["--segment", 1]] * (name in ("cooperative", "single")):
        text = cli("show", "m.model", *flags).out
        assert max(map(width_of, text.splitlines())) <= (columns or 80)
        assert text.replace("\n", "").isprintable()


def test_a_narrow_terminal_breaks_no_word(monkeypatch):
    model = clcentroid.load_model(SAVED / "cooperative-v2.model")
    monkeypatch.setenv("COLUMNS", "50")
    assert "\n#1: 44.2%, 152 rows, 100% Adelie\nbill_length_mm up to" in str(model)


def test_wide_characters_keep_the_columns_straight(models):
    assert (width_of("年齢"), width_of("e\u0301")) == (4, 1)
    table = re.findall(r".*% +\d+%$", str(models["cooperative"]), re.MULTILINE)
    assert len(table) == 9
    assert len(set(map(width_of, table))) == 1


def test_a_tree_keeps_a_line_for_each_branch(models, penguins, odd):
    plain = Instances(penguins.attributes, odd.columns, weights=odd.weights)
    lines = str(models["j48"]).splitlines()
    assert len(lines) == len(str(clcentroid.create("j48").build_classifier(plain)).splitlines())
    assert r"two\nlines\x1b[31m\t\u2028" in "".join(lines)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.model")), ids=lambda path: path.stem)
def test_every_classifier_has_json_and_a_notebook_display(cli, path):
    model = clcentroid.load_model(path)
    shown = shown_json(cli, model)
    assert (shown["classifier"]["name"], shown["text"]) == (model.name, str(model))
    assert shown["measures"] == model.measures()
    assert len(shown["attributes"]) == 7
    parts = list(shown["parts"].values())
    inner = {"sads": ["single"], "mads": ["naive-bayes"], "psbml": ["naive-bayes"]}
    assert [part["classifier"]["name"] for part in parts] == inner.get(model.name, [])
    for one in [shown, *parts]:
        key = "segment" if path.stem == "cooperative-v3-numeric" else "prototype"
        numbers = sorted(segment[key] for segment in one["segments"] or [])
        count = len(model.segments()) if key == "segment" else one["measures"].get("centroids", 0)
        has_segments = one["classifier"]["name"] in ("cooperative", "single", "stepwise")
        assert numbers == list(range(1, 1 + int(count)))
        assert bool(numbers) == has_segments
    assert f"predicts {model.header.class_attribute.name} from 7" in model._repr_html_()
    assert "not trained yet" in model.make_copy()._repr_html_()


@pytest.mark.parametrize("name", ["cooperative", "j48"])
def test_a_notebook_gets_text_and_not_markup(models, name):
    html = models[name]._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;$x$" in html


def test_a_notebook_gets_a_bounded_display():
    segments = made_up([0] * 1000, [0, 1] * 500, [[9, 5]] * 1000)
    model = clcentroid.load_model(SAVED / "single-v1.model")
    model.segments = lambda: segments
    assert "990 more segments" in model._repr_html_()
    assert len(model._repr_html_()) < 20_000


def test_an_estimator_displays_its_model(iris):
    from clcentroid.sklearn import J48Classifier

    estimator = J48Classifier()
    assert "pruned tree" not in estimator._repr_mimebundle_()["text/html"]
    estimator.fit(iris.to_numpy()[:, :4], iris.classes)
    assert "pruned tree" in estimator._repr_mimebundle_()["text/html"]


def test_one_segment_with_its_values(cli):
    path = SAVED / "cooperative-v1.model"
    text, prototype = (
        cli("show", path, "--segment", 2).out,
        clcentroid.load_model(path).prototypes(),
    )
    assert list(segment_lines(text)) == [2]
    assert f"island {prototype[1].get_string_value(0)}" in " ".join(text.split())
    cli("show", path, "--segment", 0).refused("there is no segment 0; they go from 1 to")
    cli("show", path, "--segment", 1, "--json").refused("cannot be used with --json")
    cli("show", SAVED / "j48-v1.model", "--segment", 1).refused("j48 has no segments")


def test_an_old_file_without_counts_of_rows_says_so():
    segments = replace(made_up([0, 0], [0, 1], [[1, 1]] * 2), cover=None)
    assert segment_lines(model_text("m", segments, None))[1] == ["a", "lower", "x", "0", "1"]
    assert "does not say how many rows" in str(clcentroid.load_model(SAVED / "single-v1.model"))


def test_numbers_read_well():
    assert number_text(164383.2) == "164,383"
    assert number_text(2008) == "2008"
    assert number_text(0.000123456) == "0.0001235"
    assert number_text(1000.0123, 3, beside=1000.05) == "1000.012"
    assert number_text(1e300) == "1e+300"
    assert [share_text(s) for s in (0, 0.001, 0.5, 0.999, 1)] == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
    ]


def test_a_label_that_is_a_number_stands_apart_from_its_share():
    header = Instances([Attribute("x"), Attribute("y", "nominal", ["-1", "good"])])
    values, cover = np.array([[0.0, 0], [1, 1]]), np.array([[10.0, 9], [5, 4]])
    segments = Segments(header, values, np.zeros(2, np.intp), cover, np.array([1.0, 0]))
    assert [segments[0].outcome, segments[1].outcome] == ['90% "-1"', "80% good"]

    frame = segments.to_frame()
    assert frame.index.tolist() == [1, 2]
    assert frame.loc[2, ["outcome", "rows", "purity", "traits"]].tolist() == [
        "good",
        5,
        0.8,
        "higher x",
    ]


def test_unused_attributes_share_one_line():
    relevance = {"a": 0.75, "b": 0.25, "c": 0.0, "d": 0.0}
    assert leading_shares(relevance) == [("a", 0.75), ("b", 0.25), ("in 2 more attributes", 0)]
    assert leading_shares(relevance, is_whole=True) == list(relevance.items())


def test_a_text_counts_as_one_attribute(cli):
    lines = [f"{word} food and service,{word}" for word in ["good", "bad"] * 10]
    data = clcentroid.load(written("\n".join(["note,y", *lines]), "notes.csv"), text=["note"])
    model = clcentroid.create("naive-bayes").build_classifier(data)
    model.save("m.model")
    assert "'notes', 1 attribute\n" in cli("show", "m.model").out
    assert "from 1 attribute." in model._repr_html_()
