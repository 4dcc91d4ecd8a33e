"""A tree's rules say what is true of the training rows, in words, as JSON and as a drawing."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, TINY

import clcentroid
from clcentroid import Instances, plots

SAVED = ROOT / "tests/models/saved"


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    x, y = random.integers(0, 100, (2, 500))
    kind, town = random.choice([*"pq"], 500), random.choice([*"abcdef"], 500)
    is_yes = np.where(kind == "p", x > y, x + y > 100) ^ (town == "a") & (abs(x - 50) < 20)
    labels = np.where(x > 96, "rare", np.where(is_yes, "yes", "no"))
    return pd.DataFrame({"x": x, "y": y, "kind": kind, "town": town, "class": labels})


@pytest.fixture(scope="module")
def mads(frame):
    base = clcentroid.create("single", **TINY)
    options = {"max_conditions": 1, "min_subset": 150, "unpruned": True}
    return clcentroid.create("mads", base=base, **options).build_classifier(frame)


def meeting(frame, conditions):
    """Reads the words as a person would."""
    for words in conditions:
        name, rest = re.fullmatch(r"(test \w|\w+) (.*)", words).groups()
        for part in rest.split(", "):
            verb, value = part.rsplit(" ", 1)
            if verb in ("over", "up to"):
                frame = frame[(frame[name] > float(value)) == (verb == "over")]
            else:
                frame = frame[(frame[name] == value) == (verb in ("is", "says"))]
    return frame


def assert_true_of(frame, rule):
    own = meeting(frame, rule.conditions)
    assert (len(own), len(own) / len(frame)) == pytest.approx((rule.rows, rule.share))
    assert (own["class"] == rule.label).mean() == pytest.approx(rule.purity)
    return own


@pytest.mark.parametrize("binary", [False, True])
def test_each_rule_holds_for_the_rows_that_it_counts(frame, binary):
    model = clcentroid.create("j48", binary_splits=binary).build_classifier(frame)
    rules = list(model.rules())
    for rule in rules:
        assert set(model.predict(assert_true_of(frame, rule))) == {rule.label}
        assert sum(words.startswith("x ") for words in rule.conditions) <= 1
    assert any(", up to" in words for rule in rules for words in rule.conditions)
    assert [rule.rows for rule in rules] == sorted((rule.rows for rule in rules), reverse=True)
    assert sum(rule.share for rule in rules) == pytest.approx(1)


def test_a_test_names_its_rows_and_how_it_parts_them(frame, mads):
    rules, asked = mads.rules(), frame.copy()
    bases = dict(zip(rules.header.attribute_names()[5:], mads._base_models, strict=True))
    for test in (tests := rules.tests()):
        asked[test.name] = bases[test.attribute].predict(frame)
        kind = re.findall(r"kind=(\w)", test.attribute)
        count = len(meeting(frame, [f"kind is {label}" for label in kind]))
        rows = f"the {count} rows where kind is {kind[0]}" if kind else "all 500 rows"
        assert f"trained on {rows}." in test.text
        assert test.segments.weights.sum() == count
    assert len(tests) == mads.measures()["base_models"] > 1
    shares = [sum(answer.share for answer in test.answers) for test in tests]
    assert shares == sorted(shares, reverse=True)
    for test, share in zip(tests, shares, strict=True):
        through = [r.share for r in rules if any(c.startswith(test.name) for c in r.conditions)]
        assert sum(through) == pytest.approx(share)
    for rule in rules:
        assert_true_of(asked, rule)


def test_a_test_gives_the_rate_of_the_class_that_is_rarer_in_all_rows(frame):
    """Whichever is the rarer among its own, so that tests can be compared."""
    table = frame[["x", "y"]].assign(kind=np.where(frame["x"] > frame["y"] + 20, "a", "b"))
    model = clcentroid.create("sads", base=clcentroid.create("single", **TINY))
    (base,) = (rules := model.build_classifier(table).rules()).bases
    (test,) = replace(rules, bases=[base._replace(segments=base.segments.about(1))]).tests()
    assert test.segments.all_rows().outcome == f"{(table['kind'] == 'a').mean():.0%} a"


def test_show_leads_with_the_largest_rules_and_each_class(cli, mads):
    mads.save("m.model")
    rules, brief, whole = (
        mads.rules(),
        cli("show", "m.model").out,
        cli("show", "m.model", "--all").out,
    )
    assert len(rules.leading) == 12 < len(rules)
    assert {rules[place].label for place in rules.leading} == {"yes", "no", "rare"}
    numbered = [
        re.findall(r"^ *\d+ .*%", t.split("\nRules\n")[1].split("\nall ")[0], re.M)
        for t in (brief, whole)
    ]
    assert list(map(len, numbered)) == [12, len(rules)]
    assert f"Not shown: {len(rules) - 12} more rules" in " ".join(brief.split())
    assert "J48 unpruned tree" in brief
    assert "what sets it apart" in brief.partition("\nTest A: single[")[2]
    assert whole.count("Nearest-centroid model") == len(rules.tests())
    found = json.loads(cli("show", "m.model", "--json").out, parse_constant=pytest.fail)["tree"]
    assert found["rules"] == [rule._asdict() for rule in rules]
    assert cli("show", "m.model", "-g").out.strip() == mads.graph.strip()


@pytest.mark.parametrize("name", ["j48-v1", "sads-v1", "mads-v1"])
def test_the_files_of_a_release_have_rules(cli, name):
    assert re.search(
        r"^all +100.0% +344 +44% Adelie$", cli("show", SAVED / f"{name}.model").out, re.M
    )


def test_words_dates_and_a_lone_leaf():
    days = pd.to_datetime(["2024-01-31", "2024-03-01"] * 10)
    table = pd.DataFrame({"note": ["so good", "so bad"] * 10, "day": days, "y": [*"ab"] * 10})

    def conditions(*names, **reading):
        data = Instances.from_frame(table[[*names, "y"]], **reading)
        return [rule.conditions for rule in clcentroid.create("j48").build_classifier(data).rules()]

    assert conditions("note", text="note") == [['note lacks "bad"'], ['note has "bad"']]
    assert conditions("day") == [["day up to 2024-01-31"], ["day after 2024-01-31"]]
    assert conditions() == [[]]


def test_psbml_has_the_tree_of_its_base(cli, frame):
    model = clcentroid.create("psbml", base="j48", grid=2, epochs=1).build_classifier(frame)
    assert model.rules().indented() in str(model)
    assert model.graph.count("->") == model.measures()["nodes"] - 1
    cli("show", SAVED / "single-v1.model", "-g").refused("single cannot be drawn")
    with pytest.raises(clcentroid.ClcentroidError, match="naive-bayes cannot be drawn"):
        clcentroid.create("psbml").graph  # noqa: B018


@pytest.mark.parametrize("most", [1, 8, 1000])
def test_an_outline_accounts_for_every_row_and_rule(mads, most):
    nodes = (rules := mads.rules()).outline(most)
    ends = [n for place, n in enumerate(nodes) if place not in {one.parent for one in nodes[1:]}]
    assert sum(node.rule.rows for node in ends) == pytest.approx(500)
    assert sum(node.hidden or 1 for node in ends) == len(rules)
    assert len(nodes) <= 2 * most


def test_the_drawing_has_a_box_for_each_node_and_none_overlap(cli, mads):
    figure, nodes = plots.tree(mads), mads.rules().outline()
    figure.draw_without_rendering()
    *texts, note = figure.axes[0].texts
    assert all(n.rule.outcome in text.get_text() for n, text in zip(nodes, texts, strict=True))
    assert note.get_text().startswith("test A: single[")
    boxes = [text.get_bbox_patch().get_window_extent() for text in texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert cli("plot", "tree", "-l", SAVED / "j48-v1.model", "--output", "t.svg").status == 0
    assert "344 rows, 44% Adelie" in Path("t.svg").read_text()
    cli("plot", "tree", "-l", SAVED / "svm-v1.model", "--output", "t.svg").refused("has no tree")
