"""Descriptions written by hand, as a plugin would, with answers worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from export.cases import case, described
from export.running import run_onnx

from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.scoring import (
    ABSENT,
    Closeness,
    Curve,
    Description,
    Largest,
    Lookup,
    Nearest,
    Number,
    Power,
    Shares,
    Softmax,
    Sum,
    Tree,
)
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.one_row import RowPredictor

X, NUMBER = Attribute("x"), Attribute("y")
TWO = Attribute("y", "nominal", "ab")


def rows_of(attribute, values):
    return Instances([attribute], [np.array(values)], class_index=None)


def plain(one, lines):
    """The number on an input's lines."""
    return Sum([one], np.array(lines, float)[:, None], [Largest(np.zeros(1, int))], np.zeros(1))


def stump(split, leaves):
    parts = [2, 0, 0], [0, 0, 0], [split, 0, 0], [1, 0.25, 0.75], [leaves[0], *leaves]
    return Tree(*map(np.array, parts))


def test_knots_at_the_ends_of_the_doubles_and_next_to_each_other(run):
    knots = np.array([-1.7e308, -1e308, 0.3, 0.1 + 0.2, 1.6e308])
    model = described([X, NUMBER], plain(Curve(0, knots, missing=0.5), range(5)), Number())
    values = [-np.inf, -1.35e308, 5e-324, 0.3, 0.1 + 0.2, 0.8e308, np.inf, np.nan]
    found = run(model, rows_of(X, values)).predicted
    np.testing.assert_allclose(found, [0, 0.5, 2, 2, 3, 3.5, 4, 0.5], atol=1e-9)


def test_a_curve_adds_nothing_for_a_missing_value_that_is_absent(run):
    model = described([X, NUMBER], plain(Curve(0, np.arange(2.0), ABSENT), [3, 5]), Number())
    assert list(run(model, rows_of(X, [0.5, np.nan])).predicted) == [4, 0]
    assert RowPredictor(model.export_description()).answer({"x": None}) == 0


def test_every_edge_is_read_to_its_last_bit(run):
    random = np.random.default_rng(0)
    edges = np.sort(random.normal(size=300) * 10.0 ** random.integers(-300, 300, 300))
    edges = np.union1d(edges, random.random(100).round(9))
    positions = np.append(np.arange(len(edges) + 1.0), ABSENT)
    scores = plain(Lookup(0, len(edges) + 1, positions, edges), range(1, len(edges) + 2))
    values = np.concatenate([edges, np.nextafter(edges, np.inf), [np.nan]])
    found = run(described([X, NUMBER], scores, Number()), rows_of(X, values)).predicted
    assert list(found) == [*range(1, len(edges) + 1), *range(2, len(edges) + 2), 0]


@pytest.mark.parametrize("ending", ["", pytest.param("é", marks=pytest.mark.slow)])
def test_many_labels_and_many_classes(run, ending):
    """More than a database allows arguments of a function, or C characters of a string."""
    labels = [f"{'label' if n % 2 else 'LABEL'} number {n}{ending}" for n in range(300)]
    attribute, target = Attribute("x", "nominal", labels), Attribute("y", "nominal", labels[:150])
    nodes = np.arange(301)
    leaves = np.eye(150)[(nodes - 1) % 150]
    tree = Tree(300 * (nodes == 0), 0 * nodes, np.full(301, -1.0), np.full(301, 1 / 300), leaves)
    found = run(described([attribute, target], tree, Shares()), rows_of(attribute, range(-1, 300)))
    assert list(found.predicted[1:]) == labels[:150] * 2
    np.testing.assert_allclose(found.probabilities[0], 1 / 150)


@pytest.mark.slow
def test_a_tree_deeper_than_any_expression_may_be(run):
    depth = 1100
    nodes = np.arange(2 * depth + 1)
    fans = 2 * ((nodes % 2 == 0) & (nodes < 2 * depth))
    tree = Tree(fans, 0 * nodes, nodes / 2, np.full(len(nodes), 0.5), nodes[:, None] // 2 * 1.0)
    found = run(described([X, NUMBER], tree, Number()), rows_of(X, [3.0, 1e9, np.nan])).predicted
    np.testing.assert_allclose(found, [3, depth, 1])


def test_all_kinds_of_terms_add_up(run):
    terms = [
        Nearest(np.array([[0.0], [4], [1]]), np.array([0, 0, 1]), 0.5),
        Largest(np.array([0, 1, 1])),
        Closeness(np.array([[0.0], [100]]), np.arange(2), 0.125),
    ]
    curve, table = Curve(0, np.arange(2.0), limits=(-5, 5)), np.outer([0, 1], [1, 0, 1, -1, 1.0])
    model = described([X, TWO], Sum([curve], table, terms, np.array([0, 5.0])), Softmax())
    found = run(model, rows_of(X, [-7, 3, np.nan])).probabilities
    x = np.array([-5, 3, 0])
    first = -np.minimum(x**2, (x - 4) ** 2) / 2 + np.log(8 / (8 + x**2))
    second = 5 - (x - 1) ** 2 / 2 + abs(x) + np.log(1 / 256)
    np.testing.assert_allclose(np.log(found[:, 1] / found[:, 0]), second - first)


@pytest.mark.parametrize(("power", "gap"), [(0, np.log(4)), (0.5, 1)])
def test_the_link_power(run, power, gap):
    model = described([X, TWO], stump(0, [[-1.0, -4], [-4, -1]]), Power(power, 2, 3))
    found = run(model, rows_of(X, [0.0, 1, 1])).probabilities
    np.testing.assert_allclose(
        np.log(found[:, 0] / found[:, 1]), np.array([1, -1, -1]) * gap**2 / 3
    )


def test_a_probability_on_the_threshold_counts(run):
    model = described([X, TWO], stump(0, [[0.75, 0.25], [1, 0]]), Shares())
    assert list(run(model, rows_of(X, [0, 1, np.nan]), threshold=0.25).predicted) == [*"baa"]


def test_rounding_does_not_decide_a_tie_in_a_base(run):
    """0.1 + 0.2 is a little more than 0.3. The first class wins all the same."""
    header, leaves = described([X, TWO]).header, [[0.3, 0.1 + 0.2], [0.3, 0.3000001]]
    base = Description(header, stump(0, leaves), Shares())
    asking = {"attributes_tested": np.array([-1, 0, 0]), "bases": [base]}
    tree = replace(stump(-1, [[0.9, 0.1], [0.2, 0.8]]), **asking)
    model, values = described([X, TWO], tree, Shares()), [0, 1, np.nan]
    description, expected = model.export_description(), [[0.9, 0.1], [0.2, 0.8], [0.2, 0.8]]
    rows = Instances([X, TWO], [values, [-1] * 3])
    np.testing.assert_allclose(run(model, rows_of(X, values)).probabilities, expected)
    np.testing.assert_allclose(BatchPredictor(description).distributions(rows), expected)
    quick = RowPredictor(description)
    np.testing.assert_allclose([quick.distribution({"x": x}) for x in values], expected)


def test_a_base_may_be_constant(run):
    base = Description(described([X, TWO]).header, Sum.constant(np.ones(1)), Shares(), np.ones(1))
    tree = replace(stump(-1, np.eye(2)), attributes_tested=np.array([-1, 0, 0]), bases=[base])
    assert list(run(described([X, TWO], tree, Shares()), rows_of(X, [0, 1])).predicted) == [*"bb"]


ONE = Curve(0, np.arange(2.0))


@pytest.mark.parametrize(
    ("target", "scores", "link", "fault"),
    [
        (NUMBER, None, Number(), "neither a Sum nor a Tree"),
        (NUMBER, plain(ONE, [0, 1]), Softmax(), "the link does not fit"),
        (NUMBER, plain(ONE, [0, 1]), Number(np.inf), "not finite"),
        (TWO, plain(ONE, [0, 1]), Softmax(), "do not fit the classes"),
        (NUMBER, plain(ONE, [0, 1, 2]), Number(), r"shape is \(3, 1\), not \(2, 1\)"),
        (NUMBER, plain(ONE, [0, np.nan]), Number(), "not finite"),
        (NUMBER, plain(Curve(1, np.arange(2.0)), [0, 1]), Number(), "not a predictor"),
        (NUMBER, plain(Curve(0, np.ones(2)), [0, 1]), Number(), "rising knots"),
        (NUMBER, plain(Curve(0, [0, 1]), [0, 1]), Number(), "knots must be a NumPy array"),
        (NUMBER, plain(Curve(0, ONE.knots, limits=(1, 0)), [0, 1]), Number(), "limits"),
        (NUMBER, plain(Lookup(0, 1, np.zeros(2)), [0]), Number(), "edges"),
        (NUMBER, plain(Lookup(0, 1, np.ones(2), np.empty(0)), [0]), Number(), "outside its lines"),
        (TWO, Sum([ONE], np.eye(2), [Largest(np.array([1, 0]))], np.ones(2)), Softmax(), "owners"),
        (NUMBER, Tree(*np.array([[1, 0], [0, 0], [0, 0], [1, 1]]), np.eye(2)), Number(), "a node"),
        (NUMBER, Tree(*np.array([[2, 0], [0, 0], [0, 0], [1, 1]]), np.eye(2)), Number(), "a tree"),
        (TWO, replace(stump(0, np.eye(2)), attributes_tested=-np.ones(3, int)), Shares(), "bases"),
    ],
)
def test_a_wrong_description_is_refused(target, scores, link, fault):
    with pytest.raises(ClcentroidError, match=f"the description of Described is wrong: .*{fault}"):
        described([X, target], scores, link).export("model.c")


def test_onnx_takes_no_rows_and_keeps_a_units_precision():
    """onnxruntime may fold a product into a matrix product, as a float."""
    model = described([X, NUMBER], stump(0, [[1.0], [3]]), Number(0, 1e9 / 7))
    assert list(run_onnx(model, rows_of(X, [0.0, 1])).predicted) == [1e9 / 7, 3 * (1e9 / 7)]
    model, rows = case("j48")
    assert run_onnx(model, rows[:0]).probabilities.shape == (0, 8)
    model, rows = case("offset")
    assert len(run_onnx(model, rows[:0]).predicted) == 0
