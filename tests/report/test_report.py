"""The report's figures are true, each model gets what it can fill, and names stay text."""

import pickle
import re
import sys
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import PENGUINS, ROOT, TINY, Linear, written

import clcentroid
from clcentroid import ClcentroidError, Instances, report
from clcentroid.report.effects import effects, importance
from clcentroid.report.subject import subject_of

SAVED = ROOT / "tests/models/saved"
TESTED = {"measures", "importance", "effects", "calibration", "decisions", "mistakes", "about"}


def sections(page):
    """The text of each, by its id."""
    parts = re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL)
    return {name: " ".join(unescape(re.sub("<.*?>", " ", part)).split()) for name, part in parts}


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
    assert f"{is_right.mean():.1%} of rows are predicted right" in found["measures"]
    assert f"would be right for {max(is_bad.mean(), 1 - is_bad.mean()):.1%}" in found["measures"]
    assert f'{is_right[is_bad].mean():.0%} of "</style>bad" are found' in found["measures"]
    flagged = risks >= 0.3
    line = f"30% {flagged.mean():.0%} {is_bad[flagged].mean():.0%} {flagged[is_bad].mean():.0%}"
    assert line in found["decisions"]
    groups = np.array(re.findall(r"([\d.]+)% ([\d.]+)% (\d+)(?= |$)", found["calibration"]), float)
    assert groups[:, 2].sum() == 600
    assert groups[:, 2] @ groups[:, :2] / 100 == pytest.approx([risks.sum(), is_bad.sum()], abs=0.5)
    surest = {np.where(is_bad, 1 - risks, 0).argmax(), np.where(is_bad, 0, risks).argmax()}
    assert {int(row) - 1 for row in re.findall(r"Row (\d+)", found["mistakes"])[:2]} == surest
    for index in loan_model.segments().leading:
        segment = loan_model.segments()[index]
        assert f"Segment {segment.number} {segment.outcome} {segment.share}" in found["segments"]


def test_the_figures_of_numbers_are_true(penguins):
    model = clcentroid.load_model(SAVED / "cooperative-v2-numeric.model")
    found, actual = sections(report.html(model, penguins)), penguins.values("body_mass_g")
    errors, (low, high) = model.predict(penguins) - actual, model.predict_interval(penguins, 0.8).T
    assert f"{np.nanmean(np.abs(errors)):.0f} is the average error" in found["measures"]
    explained = 1 - np.nanmean(errors**2) / np.nanvar(actual)
    assert f"{explained:.1%} of the variation" in found["measures"]
    assert f"80% {((low <= actual) & (actual <= high)).sum() / 342:.1%}" in found["calibration"]
    assert re.search(r"Row (\d+)", found["mistakes"])[1] == str(np.nanargmax(np.abs(errors)) + 1)
    assert "without 2 rows with no class" in found["about"]


def test_an_effect_is_the_model_s_true_slope():
    points = np.random.default_rng(0).random((300, 3))
    data = Instances.from_arrays(points, points @ [3, -1, 0], numeric_class=True)
    subject = subject_of(Linear().build_classifier(data), data, None, None)
    shares = importance(subject)
    assert shares == pytest.approx({"x1": 0.75, "x2": 0.25, "x3": 0}, abs=0.03)
    for panel, slope in zip(effects(subject, shares).panels, (3, -1, 0), strict=False):
        across, up = panel.chart.across, panel.chart.up
        xs, ys = np.array(re.findall(r"[ML](\S+) ([\d.]+)", panel.chart.marks[0].path), float).T
        drawn = -np.polyfit(xs, ys, 1)[0] * (up.high - up.low) / (across.high - across.low)
        assert drawn == pytest.approx(slope, abs=0.01)


def test_effects_without_test_rows_have_the_same_shape(loan_model, loans):
    for test in None, loans[400:]:
        subject = subject_of(loan_model, test, None, None)
        debt, job = effects(subject, importance(subject)).panels[:2]
        high, low = map(int, re.findall(r"\(>?<?(\d+)%\)", debt.summary))
        assert (high > 85, low < 15, "<img" in job.rows[0].label) == (True, True, True)
        assert sum(row.share for row in job.rows) == pytest.approx(1)
    assert "made-up rows" in report.html(loan_model)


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
        assert sections(Path("r.html").read_text("utf-8")).keys() == without_rows | expected


def test_a_label_and_costs(loan_model, loans):
    found = sections(report.html(loan_model, loans[400:], label="<b>good"))
    assert 'probability of "<b>good"' in found["effects"]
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
    ("words", "cause"),
    [
        ("--output old.png", "must end in .html"),
        ("--output old.html --label Emperor", "there is no class 'Emperor'"),
        ("--output old.html -m costs.txt", "a cost matrix needs test rows"),
        ("--output old.html -T bare.arff", "lacks the class attribute 'species'"),
        ("--output old.html -T empty.arff", "has no rows"),
    ],
)
def test_mistakes_are_explained_and_touch_no_file(cli, penguins, words, cause):
    clcentroid.save(penguins.select(penguins.predictors), "bare.arff")
    clcentroid.save(penguins[:0], "empty.arff")
    written("old", "old.html")
    cli("report", "-l", SAVED / "j48-v1.model", *words.split()).refused(cause)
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
