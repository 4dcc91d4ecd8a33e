"""A file that is too large for memory is typed and constrained as a loaded one is."""

import numpy as np
import pandas as pd
import pytest

from clcentroid import ClcentroidError
from clcentroid.data.io.streaming.storage import Budget
from clcentroid.models.cooperative.cooperative import Cooperative

RANDOM = np.random.default_rng(0)
ROWS = 30_000
STEPS = np.arange(ROWS)


class Recording(Cooperative):
    def _fit_blocks(self, blocks):
        assert len(blocks) > 1
        self.blocks = list(blocks)


@pytest.fixture(params=["csv", "parquet"])
def trained(request, monkeypatch):
    monkeypatch.setattr(Budget, "table_bytes", 400_000)

    def run(columns, monotone="", **reading):
        frame, path = pd.DataFrame(columns), f"t.{request.param}"
        frame.to_csv(path, index=False) if request.param == "csv" else frame.to_parquet(path)
        return Recording(monotone=monotone).build_from_file(path, "1G", **reading)

    return run


def values(model, name):
    return np.sort(np.concatenate([block.values(name) for block in model.blocks]))


def test_the_class(trained):
    for prices in STEPS * 7, RANDOM.poisson(15, ROWS):
        assert (values(trained({"x": STEPS, "y": prices}), "y") == np.sort(prices)).all()
    assert trained({"x": STEPS, "y": STEPS // 1000}).header.num_classes == 30
    labels = trained({"x": STEPS, "y": 2**62 + STEPS % 3}).header.class_attribute.values
    assert labels == tuple(str(2**62 + step) for step in range(3))
    with pytest.raises(ClcentroidError, match=r"--numeric y .* --nominal y"):
        trained({"x": STEPS, "y": RANDOM.integers(18, 50, ROWS)})
    with pytest.raises(ClcentroidError, match=f"infinite value of 'y' in row {ROWS}"):
        trained({"x": STEPS, "y": np.append(STEPS[1:] / 7, np.inf)})


def test_infinity_lies_beyond_the_values_of_all_blocks(trained):
    model = trained({"x": np.append(np.inf, STEPS[:-1]), "y": STEPS % 2})
    assert values(model, "x")[-1] == model.header.attributes[0].upper_bound == 1.5 * (ROWS - 2)


def test_positions_count_ignored_columns(trained):
    columns = {"id": STEPS, "a": STEPS % 7, "b": STEPS % 5, "y": STEPS % 2}
    assert trained(columns, {1: 1}, ignore="id").monotone == "a=+"
