"""The measures behind the manual's figures, against values that are known."""

import math

import numpy as np
import pandas as pd
import pytest

from clcentroid import Instances
from tools.benchmark import common
from tools.benchmark.quality import classes, everyday, forest, peers


def labelled(labels):
    return Instances.from_arrays(np.zeros((len(labels), 1)), labels)


def test_the_losses():
    shares = np.array([[0.5, 0.5], [0.875, 0.125]])
    assert everyday.loss(shares, labelled(["a", "b"])) == pytest.approx(math.log(4))
    numbers = Instances.from_arrays([[0], [0]], [1.5, 2.5])
    assert everyday.loss(np.array([2.5, 9.5]), numbers) == pytest.approx(5)


def test_the_area_is_the_mean_over_the_classes():
    shares = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.3, 0.5, 0.2], [0.1, 0.1, 0.8]])
    area = classes._mean_auc(shares, np.array([0, 0, 1, 2]))
    assert area == pytest.approx(100 * (3 / 4 + 2 / 3 + 1) / 3)


def test_accuracy_and_calibration_error():
    shares = np.array([[0.95, 0.05]] * 2 + [[0.35, 0.65]] * 2)
    found = forest._scores(shares, np.array([4, 7, 7, 7]), classes=np.array([4, 7]))
    assert found == pytest.approx((75, (45 + 35) / 2))


def test_means_keep_the_tables_of_development_apart_and_skip_incomplete_ones():
    results = {"elevators": np.array([1.0]), "ours": np.array([2.0]), "wide": np.array([np.nan])}
    assert {title: lines.ravel().tolist() for title, lines in everyday.groups(results)} == {
        "**1 used in development**": [2],
        "**1 set aside**": [1],
        "**2 in all**": [1, 2],
    }


def test_a_split_shares_no_row_and_peers_get_all_attributes_but_the_class(tmp_path):
    frame = pd.DataFrame({"id": np.arange(100.0), "town": ["a", "b", None, "c"] * 25})
    (tmp_path / "cls").mkdir()
    frame.assign(y=["p", "q"] * 50).to_parquet(tmp_path / "cls/t.parquet")
    (splits,) = everyday.tables(common.Setup(tmp_path, [], None, 1), "cls")
    assert len({tuple(split.test.values("id")) for split in splits}) == 3
    for _, _, train, test in splits:
        assert sorted([*train.values("id"), *test.values("id")]) == list(range(100))
        assert np.bincount(test.classes).tolist() == [17, 17]
    table = everyday.peer_table("LightGBM", test)
    assert table.shape == (34, 2)
    assert table.x1.isna().tolist() == (test.values("id") % 4 == 2).tolist()
    assert peers.one_hot(test)[:, 1:].sum(axis=1).tolist() == table.x1.notna().tolist()


def test_rounds_take_turns_and_each_work_gets_its_own_time(monkeypatch):
    order = []
    monkeypatch.setattr(common.time, "perf_counter", lambda: sum(order))
    times = common.alternating([lambda: order.append(1), lambda: order.append(10)], 2)
    assert (order, times.tolist()) == ([1, 10, 1, 10], [[1, 10], [1, 10]])
