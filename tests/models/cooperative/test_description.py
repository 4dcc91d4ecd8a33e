"""Prototypes, relevance and explanations tell the truth about the training rows and the model."""

import csv
import io
import re

import numpy as np
import pytest
from helpers import PENGUINS, segment_lines
from models.cooperative.common import chessboard, log_loss, trained
from scipy.spatial.distance import cdist
from scipy.special import expit

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.scoring import Closeness, Curve


@pytest.fixture(scope="module")
def loans():
    """Being separated is rare, and a strong sign of a bad loan. The last two say nothing."""
    random = np.random.default_rng(2)
    debt, age, noise = random.lognormal(size=6000), *random.normal(size=(2, 6000))
    status, branch = random.choice(3, 6000, p=[0.7, 0.27, 0.03]), random.integers(0, 30, 6000)
    odds = 2 * np.log(debt) - 1.2 * age + 4 * (status == 2) - 1
    attributes = [
        *(Attribute("debt"), Attribute("age")),
        Attribute("status", "nominal", ["married", "single", "separated"]),
        Attribute("noise"),
        Attribute("branch", "nominal", [f"b{number}" for number in range(30)]),
        Attribute("loan", "nominal", ["good", "bad"]),
    ]
    is_bad = random.random(6000) < expit(odds)
    return Instances(attributes, [debt, age, status, noise, branch, is_bad * 1])


@pytest.fixture(scope="module")
def loan_model(loans):
    return trained(loans[:2000])


@pytest.fixture(scope="module")
def board():
    """With weights, and hard enough for several views."""
    random = np.random.default_rng(3)
    data = chessboard(random, 800)
    return Instances(data.attributes, data.columns, weights=random.integers(1, 4, 800))


@pytest.fixture(scope="module")
def board_model(board):
    model = trained(board, effort="fast")
    assert model.prototype_views().max() > 1
    return model


def test_a_prototype_is_typical_of_the_rows_that_it_attracts(penguins):
    model = trained(penguins, map="scaling")  # which has one view, so explain names those rows
    prototypes, winners = model.prototypes(), model.explain(penguins).values("prototype") - 1
    assert np.bincount(winners.astype(int)).tolist() == prototypes.weights.tolist()
    for number in range(len(prototypes)):
        rows, prototype = penguins[winners == number], prototypes[number]
        purity = np.mean(rows.classes == prototypes.classes[number])
        shown = [f"{len(rows) / 344:.1%}", str(len(rows)), f"{purity:.0%}"]
        assert segment_lines(model)[number + 1][:4] == [*shown, prototype.get_string_value(7)]
        for index in penguins.predictors:
            values, value = rows.values(index), prototype.get_value(index)
            if penguins.attributes[index].is_nominal:
                assert (values == value).sum() == np.unique(values, return_counts=True)[1].max()
            else:
                assert max(np.mean(values < value), np.mean(values > value)) <= 0.5


def test_prototypes_are_plausible_rows_of_their_own_class(penguins):
    model = trained(penguins)
    prototypes = model.prototypes()
    assert (model.classify_instances(prototypes) == prototypes.classes).all()
    gentoos = prototypes[prototypes.classes == 2]
    assert 4500 < np.average(gentoos.values("body_mass_g"), weights=gentoos.weights) < 5700


def test_a_rare_label_does_not_describe_a_crowd(loan_model, loans):
    prototypes = loan_model.prototypes()
    separated = np.sum(loans[:2000].values("status") == 2)
    assert (prototypes.weights[prototypes.values("status") == 2] <= 3 * separated).all()


def test_each_view_shares_out_all_rows(board_model, board):
    prototypes, views = board_model.prototypes(), board_model.prototype_views()
    np.testing.assert_allclose(np.bincount(views, prototypes.weights)[1:], board.weights.sum())


def test_relevance_agrees_with_what_shuffling_costs(loan_model, loans, random):
    test, costs = loans[2000:], {}
    for index in test.predictors:
        columns = [random.permutation(c) if i == index else c for i, c in enumerate(test.columns)]
        shuffled = log_loss(loan_model, Instances(test.attributes, columns))
        costs[test.attributes[index].name] = shuffled - log_loss(loan_model, test)
    relevance = loan_model.relevance()
    assert list(relevance)[:3] == ["debt", "age", "status"]
    assert relevance == pytest.approx(
        {n: c / sum(costs.values()) for n, c in costs.items()}, abs=0.05
    )
    assert relevance["noise"] + relevance["branch"] < 0.04


def test_explanations_agree_with_predictions_across_views(board_model, board):
    reasons, owners = board_model.explain(board), board_model.prototypes().classes
    winners, rivals = (reasons.values(name).astype(int) - 1 for name in ("prototype", "rival"))
    assert (owners[winners] == board_model.classify_instances(board)).all()
    assert (owners[rivals] == reasons.values("rival_class")).all()
    assert (owners[rivals] != owners[winners]).all()
    assert len(set(board_model.prototype_views()[[*winners, *rivals]])) == 1
    listed = re.findall(r"^ {6,8}(\d+) +(\S+)%", str(board_model), re.MULTILINE)
    shares = np.bincount(winners, board.weights, len(owners)) / board.weights.sum()
    assert {*winners, *rivals} <= {int(number) - 1 for number, _ in listed}
    for number, share in listed:
        assert share == f"{100 * shares[int(number) - 1]:.1f}"


def test_both_distances_are_those_to_the_named_prototypes(board_model, board):
    """Worked out from the documented steps, with none of the code that predicts."""
    reasons, model = board_model.explain(board), board_model.export_description().scores
    points = np.zeros((len(board), model.table.shape[1]))
    for one, first in zip(model.inputs, model.starts[:-1], strict=True):
        values, lines = board.columns[one.attribute], model.table[first : first + one.lines]
        if isinstance(one, Curve):
            positions = np.interp(values, one.knots, range(one.lines))
        else:
            positions = one.positions[np.searchsorted(one.edges, values)]
        points += np.transpose([np.interp(positions, range(one.lines), own) for own in lines.T])
    pairs = zip(model.terms, np.hsplit(points, model.first_coordinates[1:]), strict=True)
    distances = np.hstack([cdist(p, t.prototypes) for t, p in pairs if isinstance(t, Closeness)])
    for name, distance in ("prototype", "distance"), ("rival", "rival_distance"):
        expected = distances[range(len(board)), reasons.values(name).astype(int) - 1]
        np.testing.assert_allclose(reasons.values(distance), expected, atol=1e-4)


def test_a_row_s_answer_does_not_depend_on_the_other_rows(board_model, board):
    many = board[np.arange(20_000) % len(board)]  # more than one block
    for ask in (
        board_model.distributions_for_instances,
        lambda d: board_model.explain(d).to_numpy(),
    ):
        np.testing.assert_allclose(ask(many)[-len(board) :], ask(board), atol=1e-9)


@pytest.mark.parametrize("name", ["cooperative", "single"])
def test_explain(cli, name):
    cli("train", name, "-t", PENGUINS, "-d", "m.model")
    owners = [row.get_string_value(7) for row in clcentroid.load_model("m.model").prototypes()]
    output = cli("predict", "-l", "m.model", "-T", PENGUINS, "--explain").out
    rows = list(csv.DictReader(io.StringIO(output)))
    assert len(rows) == 344
    for row in rows:
        assert owners[int(row["prototype"]) - 1] == row["predicted"]
        assert owners[int(row["rival"]) - 1] == row["rival_class"] != row["predicted"]
        assert name == "cooperative" or float(row["distance"]) <= float(row["rival_distance"])


def test_a_tree_cannot_explain(cli):
    cli("train", "j48", "-t", PENGUINS, "-d", "m.model")
    cli("predict", "-l", "m.model", "-T", PENGUINS, "--explain").refused("j48 cannot explain")
