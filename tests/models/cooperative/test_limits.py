"""Tables that are large for the time limit, or for the device."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import accuracy
from models.cooperative.common import assert_usable, trained

from clcentroid import ClcentroidError, Instances
from clcentroid.models.cooperative.training import blocks, folds, options
from clcentroid.opencl.runtime.selection import open_device


@pytest.fixture
def now(monkeypatch):
    """A clock that moves only when the test moves it."""
    moment = SimpleNamespace(seconds=0)
    monkeypatch.setattr(options, "time", SimpleNamespace(monotonic=lambda: moment.seconds))
    return moment


def halves(random, rows, attributes):
    points = random.normal(size=(rows, attributes))
    return Instances.from_arrays(points, points[:, -1] > 0)


def test_a_short_limit_gets_only_the_likeliest_attributes(now, random, caplog):
    classes = np.arange(200) % 2
    points = random.normal(size=(200, 400)) + classes[:, None] * np.repeat([0.7, 2], [350, 50])
    model = trained(Instances.from_arrays(points, classes), effort="fast", time_limit=1, epochs=2)
    used = set(model.export_description().scores.attributes)
    assert len(used) == 100
    assert used >= set(range(350, 400))
    assert "time limit" in caplog.text


def test_attributes_that_come_too_late_are_not_looked_at(now, random, monkeypatch, caplog):
    def slowly(data, attributes):
        for column in coded_columns(data, attributes):
            now.seconds += 1
            yield column

    coded_columns = folds.coded_columns
    monkeypatch.setattr(folds, "coded_columns", slowly)
    monkeypatch.setattr(folds, "_ATTRIBUTES", (2, 5))
    classes = np.arange(100) % 2
    points = random.normal(size=(100, 50)) + classes[:, None] * np.repeat([2, 20], [40, 10])
    model = trained(Instances.from_arrays(points, classes), effort="fast", time_limit=40)
    assert now.seconds < 40
    assert max(model.export_description().scores.attributes) < 40  # though the last tell most
    assert accuracy(model, Instances.from_arrays(points, classes)) > 0.9
    assert "time limit" in caplog.text


def test_a_large_table_is_described_by_a_sample_with_every_class(random):
    points = np.append(random.normal(random.choice([1.8, 2.2], 11_999), 0.02), 50)[:, None]
    data = Instances.from_arrays(points, np.digitize(points[:, 0], [2, 40]))
    model = trained(data, effort="fast", epochs=10, max_centroids=3)
    prototypes = model.prototypes()
    weights = prototypes.weights[model.prototype_views() == 1]
    predicted = np.bincount(model.classify_instances(data), minlength=3)
    assert weights == pytest.approx(predicted)
    assert weights.sum() == pytest.approx(12_000)
    means = prototypes.values(0)[prototypes.classes == 2]
    assert len(means) == len(set(model.prototype_views()))
    assert 5 * means - 50 == pytest.approx(8, abs=1)  # of its row and four ordinary ones
    assert_usable(model, data)


@pytest.mark.parametrize(("limit", "count"), [(0, 3), (100, 3), (0.005, 12)])
def test_blocks_are_cut_to_the_limit_and_lose_no_row(now, limit, count):
    data = Instances.from_arrays(np.arange(18_000.0)[:, None], np.arange(18_000) == 5999)
    own, tables = options.Clock(limit), [data[:6000], data[6000:12_000], data[12_000:]]
    parts = list(blocks.ShuffledBlocks(tables, 1, own))
    assert (len(parts), own.was_cut_short) == (count, count > 3)
    assert set(parts[0].classes) == {0, 1}
    rows = np.concatenate([part.values(0) for part in parts]).astype(int)
    weights = np.bincount(rows, np.concatenate([part.weights for part in parts]))
    np.testing.assert_allclose(weights, np.ones(18_000))


def test_swarms_alone_keep_the_limit_too(now, random, monkeypatch, caplog):
    monkeypatch.delattr("clcentroid.opencl.pso.swarm.Swarms.run")
    data = halves(random, 1000, 4)
    assert accuracy(trained(data, epochs=0, swarm_iterations=1000, time_limit=1e-4), data) > 0.9
    assert "time limit" in caplog.text


@pytest.mark.parametrize(("limit", "size"), [("largest_buffer", 1 << 19), ("memory", 3 << 19)])
def test_rows_that_the_device_cannot_hold_are_split(random, monkeypatch, caplog, limit, size):
    caplog.set_level("INFO", "clcentroid")
    data, context = halves(random, 50_000, 3), open_device(None, "gradient")
    monkeypatch.setattr(context, limit, size)
    model = trained(data, effort="fast", epochs=2)
    assert "do not fit the device, so they go in" in caplog.text
    assert accuracy(model, data[:1000]) > 0.98

    monkeypatch.setattr(context, limit, 1000)
    with pytest.raises(ClcentroidError, match="this needs"):
        trained(data[:3000], effort="fast")
