"""The report's figures are true, each model gets what it can fill, and names stay text."""

import copy
import pickle
import re
import sys
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PENGUINS, ROOT, TINY, Linear, written
from scipy import stats

import clcentroid
from clcentroid import ClcentroidError, Instances, report

SAVED = ROOT / "tests/models/saved"
TESTED = {"measures", "importance", "effects", "calibration", "decisions", "mistakes", "about"}


def sections(page):
    """The text of each, by its id."""
    parts = re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL)
    return {name: words(part) for name, part in parts}


def card(page, name):
    """The markup of an attribute's effect."""
    return next(
        one
        for one in page.split('<div class="card">')
        if f"<span>{name}</span>" in unescape(one[:150])
    )


def words(markup):
    return " ".join(unescape(re.sub("<.*?>", " ", markup)).split())


def drawn(markup, style):
    """The points of the first such path, by the axes' own labels. A factor gives its logarithm."""
    path = re.search(f'class="{style}" d="(.*?)"', markup)[1]
    xs, ys = np.array(re.findall(r"[ML]([\d.]+) ([\d.]+)", path), float).T
    found = []
    for side, places, part in ("left", xs, markup), ("bottom", 100 - ys, markup.split("<svg")[0]):
        ticks = re.findall(rf'<span style="{side}:([\d.]+)%".*?>(.*?)<', part)
        values = [np.log(float(text[1:])) if "×" in text else float(text) for _, text in ticks]
        found.append(np.polyval(np.polyfit([float(at) for at, _ in ticks], values, 1), places))
    return found


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


@pytest.fixture(scope="module")
def page(loan_model, loans):
    return report.html(loan_model, loans[400:])


def test_names_stay_text_and_nothing_is_loaded(page, loans):
    tags = elements(page)
    assert not {"script", "img", "iframe", "object"} & {tag for tag, _ in tags}
    assert all(a["href"].startswith(("#", "data:")) for _, a in tags if "href" in a)
    assert not [name for _, a in tags for name in a if name == "src" or name.startswith("on")]
    assert not re.search(r"url\(|@import|https?:", page)
    for attribute in loans.attributes[:2]:
        assert attribute.name in sections(page)["effects"]


def test_the_figures_of_classes_are_true(page, loan_model, loans):
    test, found = loans[400:], sections(page)
    risks, is_bad = loan_model.distributions_for_instances(test)[:, 1], test.classes == 1
    is_right = (risks > 0.5) == is_bad
    low, high = stats.binomtest(is_right.sum(), 600).proportion_ci(method="wilson")
    first = f"{is_right.mean():.1%} of rows are predicted right On rows like these, expect "
    assert f"{first}{low:.1%} to {high:.1%}." in found["measures"]
    assert f"A blind guess would be right for {is_bad.mean():.0%}" in found["measures"]
    assert f"would be right for {max(is_bad.mean(), 1 - is_bad.mean()):.1%}" in found["measures"]
    assert f'{is_right[is_bad].mean():.1%} of "</style>bad" are found' in found["measures"]
    flagged = risks >= 0.3
    line = f"30% {flagged.sum()} {is_bad[flagged].sum()} {is_bad[flagged].mean():.0%} "
    line += f"{flagged[is_bad].mean():.0%} {np.sum(flagged != is_bad)}"
    reached = is_bad[np.argsort(-risks)[:60]].sum()
    assert f"the top 60 reaches {reached} of the {is_bad.sum()}" in found["decisions"]
    assert line in found["decisions"]
    groups = np.array(re.findall(r"([\d.]+)% ([\d.]+)% (\d+)(?= |$)", found["calibration"]), float)
    assert groups[:, 2].sum() == 600
    assert groups[:, 2] @ groups[:, :2] / 100 == pytest.approx([risks.sum(), is_bad.sum()], abs=0.5)
    surest = {np.where(is_bad, 1 - risks, 0).argmax(), np.where(is_bad, 0, risks).argmax()}
    assert {int(row) - 1 for row in re.findall(r"Row (\d+)", found["mistakes"])[:2]} == surest
    names = loan_model.explain(loans[:400]).to_frame()["segment"].astype(int)
    rates = pd.Series(loans[:400].classes).groupby(names).mean().sort_values(ascending=False)
    cards = re.findall(
        r"Segment (\d+) [<>]?(\d+)% </style>bad Among all rows it is (\d+)", found["segments"]
    )
    numbers, shown, bases = np.array(cards, int).T
    assert shown == pytest.approx(100 * rates[numbers], abs=1)
    assert (list(shown), len(shown)) == (sorted(shown, reverse=True), len(rates))
    assert bases == pytest.approx(100 * loans[:400].classes.mean(), abs=0.5)


def test_the_figures_of_numbers_are_true(penguins):
    model = clcentroid.load_model(SAVED / "cooperative-v2-numeric.model")
    found, actual = sections(report.html(model, penguins)), penguins.values("body_mass_g")
    errors, (low, high) = model.predict(penguins) - actual, model.predict_interval(penguins, 0.8).T
    assert f"{np.nanmean(np.abs(errors)):.0f} is the average error" in found["measures"]
    assert (
        f"{np.nanmean(np.abs(errors)) / 4050:.1%} of a typical body_mass_g of 4050"
        in found["measures"]
    )
    explained = 1 - np.nanmean(errors**2) / np.nanvar(actual)
    assert f"{explained:.1%} of the variation" in found["measures"]
    assert f"80% {((low <= actual) & (actual <= high)).sum() / 342:.1%}" in found["calibration"]
    assert re.search(r"Row (\d+)", found["mistakes"])[1] == str(np.nanargmax(np.abs(errors)) + 1)
    assert "without 2 rows with no class" in found["about"]


def test_an_effect_is_the_model_s_true_slope():
    points = np.random.default_rng(0).random((300, 3))
    data = Instances.from_arrays(points, points @ [3, -1, 0], numeric_class=True)
    page = report.html(Linear().build_classifier(data), data)
    shares = re.findall(r"x\d ([\d.]+)%", sections(page)["importance"])
    assert list(map(float, shares[:2])) == pytest.approx([75, 25], abs=3)
    for name, slope in ("x1", 3), ("x2", -1):
        assert np.polyfit(*drawn(card(page, name), "line s0"), 1)[0] == pytest.approx(
            slope, abs=0.01
        )


@pytest.mark.parametrize("label", [None, "<b>good"])
def test_the_exact_shape_is_drawn_with_or_without_test_rows(loan_model, loans, label):
    name = loans.attributes[0].name
    shape = loan_model.shapes()[name].to_frame()[:-1]
    for test in None, loans[400:]:
        markup = card(report.html(loan_model, test, label=label), name)
        xs, ys = drawn(markup, "line s0")
        exact = np.interp(xs, shape["value"], shape["effect"]) * (-1 if label else 1)
        assert ys == pytest.approx(exact, abs=0.03)
        band = drawn(markup, "band s0")[1]
        widths, middle = band[::-1][: len(xs)] - band[: len(xs)], len(xs) // 2
        width = np.interp(xs[middle], shape["value"], shape["upper"] - shape["lower"])
        assert widths[middle] == pytest.approx(width, rel=0.2)
        assert ("Actual rate" in markup) == (test is not None)


def test_a_label_s_effect_stands_beside_its_actual_rate(page, loan_model, loans):
    name, test = loans.attributes[1].name, loans[400:]
    factor = np.exp(loan_model.shapes()[name].values("effect")[0])
    rate = test.classes[test.columns[1] == 0].mean()
    assert f"of rows) ×{factor:.2f} {rate:.0%}" in words(card(page, name))


def test_a_model_without_shapes_has_effects_without_test_rows(penguins):
    model = clcentroid.load_model(SAVED / "cooperative-v2.model")
    pages = [report.html(model, test) for test in (None, penguins)]
    pattern = r'For "(\w+)": highest at ([\d.]+) .*?lowest at ([\d.]+)'
    for page in pages:
        label, high, low = re.search(pattern, words(card(page, "bill_length_mm"))).groups()
        assert (float(high) < float(low)) == (label == "Adelie")
    assert ["made-up rows" in page for page in pages] == [True, False]


class Rare(clcentroid.Classifier):
    capabilities = clcentroid.Capabilities(numeric=True, nominal=True)

    def _fit(self, data):
        pass

    def _distributions(self, data):
        odds = 1e-4 * np.exp(6 * data.columns[0] ** 8) * 1.76 ** data.columns[1]
        return np.c_[1 / (1 + odds), odds / (1 + odds)]


def test_an_odds_ratio_is_told_however_rare_the_outcome():
    random = np.random.default_rng(0)
    table = {"age": random.random(200), "sex": ["f", "m"] * 100, "ill": ["no"] * 199 + ["yes"]}
    assert "an odds ratio of 1.7" in card(report.html(Rare().build_classifier(table), table), "sex")


@pytest.fixture(scope="module")
def houses():
    random, count = np.random.default_rng(0), 3000
    above, basement = random.integers(50, 200, count), random.integers(0, 40, count)
    zipcode, view = random.integers(98001, 98041, count), random.choice(["none", "hill"], count)
    view[:8] = "sea"
    price = 2 * (above + basement) + 300 * (zipcode == 98039) + 3000 * (view == "sea")
    price = price + above * (view == "hill") + random.normal(0, 10, count)
    table = {"above": above, "living": above + basement, "basement": basement}
    return pd.DataFrame(table | {"zipcode": zipcode, "view": view, "price": price})


@pytest.fixture(scope="module")
def house_model(houses):
    return clcentroid.create("cooperative", effort="fast").build_classifier(houses[:2000])


def test_houses_read_as_a_manager_expects(house_model, houses):
    page = report.html(house_model, houses[2000:])
    assert "Highest at 98039 (+" in card(page, "zipcode")
    assert re.search(r"Highest \w+ 980\d\d \(", card(report.html(house_model), "zipcode"))
    assert "98,0" not in sections(page)["effects"] + sections(page)["mistakes"]
    ticks = re.findall(r'<span style="left:[\d.]+%">(.*?)<', view := card(page, "view"))
    assert max(map(float, ticks)) < 500  # the 8 rows by the sea do not set the scale
    assert "sea (<1% of rows, too few)" in words(view)
    first, second = (own[0] for own in house_model.interactions().columns[:2])
    assert f"{first} (down) with {second} (across)" in page


def test_an_edit_is_drawn_and_declared(house_model, houses):
    model = copy.copy(house_model).set_shape("above", {50: -100, 200: 100}).set_shape("view", 0)
    page = report.html(model, houses[2000:])
    assert np.polyfit(*drawn(card(page, "above"), "line s0"), 1)[0] == pytest.approx(4 / 3, 0.02)
    assert "above edited Highest" in words(card(page, "above"))
    assert "no effect of its own, but it acts together with" in card(page, "view")
    assert "view was edited after training. It still acts together with" in words(page)


def test_a_flat_effect_of_an_attribute_that_others_tell_is_explained(houses):
    class Parts(Linear):
        def _predict_numbers(self, data):
            return 2 * (data.columns[0] + data.columns[2]) + 1e-3 * data.columns[1]

    table = houses[["above", "living", "basement", "price"]][8:]
    text = words(card(report.html(Parts().build_classifier(table), table), "living"))
    assert "no effect of its own. Yet the actual price is" in text
    assert "go with it, above all above" in text
    is_rare = np.arange(len(table)) < 5  # too few to say what is usual for them
    rare = table.assign(living=is_rare * 1, above=table.above + 900 * is_rare)
    rare["price"] = 2 * (rare.above + rare.basement)
    assert "Yet the" not in card(report.html(Parts().build_classifier(rare), rare), "living")


def test_a_model_of_shuffled_targets_is_called_a_blind_guess(page, loans):
    classes = np.random.default_rng(0).permutation(loans.classes)
    data = Instances(loans.attributes, [*loans.columns[:-1], classes])
    model = clcentroid.create("cooperative", effort="fast").build_classifier(data[:600])
    blind = report.html(model, data[600:])
    for text, expected in ("No better than a blind guess", True), ("relies most on", False):
        assert (text in blind, text in page) == (expected, not expected)


def test_groups_and_drift(loan_model, loans):
    test = loans[400:].to_frame().assign(sex=["f", "m", "m"] * 200)
    test[debt := loans.attributes[0].name] *= 3
    page = report.html(loan_model, test, by="sex", threshold=0.2)
    is_flagged = loan_model.distributions_for_instances(test)[::3, 1] >= 0.2
    low, high = stats.binomtest(is_flagged.sum(), 200).proportion_ci(method="wilson")
    flags = f"f 200 rows {is_flagged.mean():.1%} {100 * low:.1f}–{100 * high:.1f}"
    assert flags in sections(page)["groups"]
    index = loan_model.drift(test).values("psi")[0]
    assert f"{debt} {index:.3f} large" in sections(page)["drift"]


def test_one_of_several_classes_has_its_own_errors_and_each_its_colour(penguins):
    data = penguins.select([0, 1, penguins.class_index])
    model = clcentroid.create("naive-bayes").build_classifier(data)
    found = sections(report.html(model, data, label="Gentoo"))
    flagged, is_hit = model.distributions_for_instances(data)[:, 2] >= 0.5, data.classes == 2
    assert re.search(
        rf" 50% {flagged.sum()} \S+ \S+ \S+ {np.sum(flagged != is_hit)} ", found["decisions"]
    )
    assert all("Gentoo" in row for row in found["mistakes"].split(" Row ")[1:])
    legends = re.findall(r'<i class="dots (s\d)"></i>(\w+)<', report.html(model, penguins))
    assert sorted(set(legends)) == [("s0", "Adelie"), ("s1", "Chinstrap"), ("s2", "Gentoo")]


def test_a_tree_is_told_in_rules_and_renamed_labels_on_the_page(penguins):
    model, test = clcentroid.load_model(SAVED / "j48-v1.model"), penguins.to_frame()
    test["island"] = test["island"].cat.rename_categories({"Biscoe": "Biscoe Island"})
    page = report.html(model, test)
    assert " and ".join(model.rules()[0].conditions) in sections(page)["about"]
    assert "<pre" not in page
    assert "island has labels that the model does not know in 49% of rows" in page


@pytest.mark.parametrize(
    ("name", "without_rows"),
    [
        ("cooperative-v2", {"importance", "effects", "segments"}),
        ("cooperative-v1", {"importance", "segments"}),
        ("stepwise-v1", {"segments"}),
        ("j48-v1", set()),
        ("mads-v1", set()),
    ],
)
def test_each_model_gets_the_sections_that_it_can_fill(cli, name, without_rows):
    path = SAVED / f"{name}.model"
    for flags, expected in ([], {"about"}), (["-T", PENGUINS], TESTED):
        assert cli("report", "-l", path, *flags, "--output", "r.html")[:2] == (0, "")
        expected = expected | ({"drift"} if flags and name == "cooperative-v2" else set())
        assert sections(Path("r.html").read_text("utf-8")).keys() == without_rows | expected


def test_a_label_and_costs(loan_model, loans):
    found = sections(report.html(loan_model, loans[400:], label="<b>good"))
    assert 'the odds of "<b>good"' in found["effects"]
    page = report.html(loan_model, loans[400:], cost_matrix=[[0, 1], [9, 0]])
    assert 3 < float(re.search(r'class="marked"><td>([\d.]+)%', page)[1]) < 25  # 10% in theory


def test_it_warns_of_training_rows_and_of_shifted_ones(page, loan_model, loans):
    assert 'class="warning"' not in page
    assert "seem to be the training rows" in report.html(loan_model, loans[:400])
    assert "seem to be the training rows" not in report.html(loan_model, loans[400:800])
    shifted = Instances(loans.attributes, [loans.columns[0] * 1000, *loans.columns[1:]])
    assert "differ from the training rows" in report.html(loan_model, shifted)


@pytest.mark.parametrize("name", ["j48", "sads", "naive-bayes"])
def test_any_model_knows_its_training_rows(cli, penguins, name):
    options = {"base": clcentroid.create("single", **TINY)} if name == "sads" else {}
    model = clcentroid.create(name, **options)
    pickle.loads(pickle.dumps(model.build_classifier(penguins[::2]))).save("m.model")
    for rows, is_known in (penguins[::2][::-1], True), (penguins[1::2], False):
        clcentroid.save(rows, "rows.csv")
        cli("report", "-l", "m.model", "-T", "rows.csv", "--output", "r.html")
        assert ("seem to be the training rows" in Path("r.html").read_text("utf-8")) == is_known


@pytest.mark.parametrize("scale", [1e300, 1e-300, 0])
def test_extreme_numbers_and_a_single_row(scale):
    points = np.random.default_rng(0).normal(size=(40, 2))
    data = Instances.from_arrays(points * scale, points[:, 0] > 0)
    model = clcentroid.create("j48").build_classifier(data)
    for test in data, data[:1]:
        assert not re.search(r"\b(nan|inf)\b", report.html(model, test))


def test_any_table_and_the_same_page_each_time(page, loan_model, loans):
    report.save(loan_model, "r.html", loans[400:].to_frame().iloc[:, ::-1])
    assert Path("r.html").read_text("utf-8") == page


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--output old.png", "must end in .html"),
        ("--output old.html --label Emperor", "there is no class 'Emperor'"),
        ("--output old.html -m costs.txt", "a cost matrix needs test rows"),
        ("--output old.html --by sex", "a table by group needs test rows"),
        (f"--output old.html -T {PENGUINS} --by sx", "has no attribute 'sx'"),
        ("--output old.html -T bare.arff", "lacks the class attribute 'species'"),
        ("--output old.html -T empty.arff", "has no rows"),
    ],
)
def test_mistakes_are_explained_and_touch_no_file(cli, penguins, flags, cause):
    clcentroid.save(penguins.select(penguins.predictors), "bare.arff")
    clcentroid.save(penguins[:0], "empty.arff")
    written("old", "old.html")
    cli("report", "-l", SAVED / "j48-v1.model", *flags.split()).refused(cause)
    assert Path("old.html").read_text() == "old"


def test_an_untrained_model_and_a_missing_extra(cli, monkeypatch):
    with pytest.raises(ClcentroidError, match="not trained yet"):
        report.html(clcentroid.create("j48"))
    monkeypatch.setitem(sys.modules, "jinja2", None)
    monkeypatch.delitem(sys.modules, "clcentroid.report")
    outcome = cli("report", "-l", SAVED / "j48-v1.model", "--output", "r.html")
    outcome.refused("a report needs the extra plot")


def test_the_effect_of_a_date_is_told_in_days():
    days = np.arange("2020-01-01", "2020-07-01", dtype="datetime64[D]")
    lines = [f"{day},{number / 7}" for number, day in enumerate(days)]
    data = clcentroid.load(written("\n".join(["day,sales", *lines]), "sales.csv"))
    page = report.html(Linear().build_classifier(data), data)
    assert re.search(
        r"Highest at 2020-06-\d\d \(.*lowest at 2020-01-\d\d \(", sections(page)["effects"]
    )


def test_each_centroid_test_tells_what_it_separates(penguins):
    base = clcentroid.create("single", particles=20, iterations=30)
    model = clcentroid.create("sads", base=base).build_classifier(penguins)
    (test,), about = model.rules().tests(), sections(report.html(model))["about"]
    assert len(test.segments.main) == 3
    for segment in (test.segments[index] for index in test.segments.main):
        traits = "; ".join(trait.cells()[0] for trait in segment.usual_traits()[:2])
        assert f"{traits} {segment.share} of them {segment.outcome}" in about
