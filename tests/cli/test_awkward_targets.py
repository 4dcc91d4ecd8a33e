"""Numbers that trouble other tools, from a CSV file through `cooperative` to its predictions."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import written

QUICK = "--effort", "fast", "--epochs", 30, "--max-centroids", 8
RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-1, 1, (400, 2)).round(3)
SIGNAL = 2 * POINTS[:, 0] + POINTS[:, 1]
NOISY = SIGNAL + RANDOM.normal(0, 0.1, 400)
TRAIN, TEST = slice(200), slice(200, None)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def csv_file(targets, rows):
    lines = [f"{a},{b},{y}\n" for (a, b), y in zip(POINTS[rows], targets[rows], strict=True)]
    return written("a,b,y\n" + "".join(lines), "train.csv" if rows == TRAIN else "test.csv")


@pytest.fixture
def train(cli):
    def run(targets, *flags):
        words = "-t", csv_file(targets, TRAIN), "--numeric", "y", "-d", "m.model"
        return cli("train", "cooperative", *words, *QUICK, *flags)

    return run


@pytest.fixture
def predict(cli, train):
    """The predicted numbers of the test rows, and their lower and upper bounds."""

    def run(targets, *flags):
        assert train(targets, *flags).status == 0
        out = cli("predict", "-l", "m.model", "-T", csv_file(targets, TEST), "--interval", 0.9).out
        return np.loadtxt(io.StringIO(out), delimiter=",", skiprows=1, usecols=(2, 3, 4)).T

    return run


@pytest.mark.parametrize(
    ("constant", "loss"), [(-1234.56789012, "squared"), (0.1, "absolute"), (0, "poisson")]
)
def test_a_constant(predict, constant, loss):
    assert (predict(np.full(400, constant), "--loss", loss) == constant).all()


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1e-3), (0, 1e-9), (0, 1e-200), (0, 1e200)])
def test_any_scale_is_learned_printed_and_measured(cli, predict, offset, unit):
    predicted, lower, upper = (predict(offset + unit * NOISY) - offset) / unit
    error = np.sqrt(np.mean((predicted - NOISY[TEST]) ** 2))
    assert error < 0.2  # the noise is 0.1, and a constant's error 1.3
    assert 0.8 < np.mean((lower <= NOISY[TEST]) & (NOISY[TEST] <= upper)) < 0.98
    report = json.loads(cli("evaluate", "-l", "m.model", "-T", "test.csv", "--json").out)
    assert report["test_data"]["root_mean_squared_error"] / unit == pytest.approx(error, rel=0.01)
    assert report["test_data"]["correlation_coefficient"] > 0.98


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_heavy_tail(predict, loss):
    targets = np.exp(1.5 * NOISY)
    predicted, lower, upper = predict(targets, "--loss", loss)
    assert np.std(predicted - targets[TEST]) < 0.6 * np.std(targets[TEST])
    widths, is_large = upper - lower, SIGNAL[TEST] > 1.5
    assert widths[is_large].mean() > 2 * widths[~is_large].mean()


def test_the_absolute_loss_is_not_moved_by_wild_values(predict):
    targets = np.where(np.arange(400) % 50, NOISY, 1e6)
    predicted, _, _ = predict(targets, "--loss", "absolute")
    assert np.median(np.abs(predicted - SIGNAL[TEST])) < 0.3


def test_missing_values_are_left_out_and_never_taken_as_zero(train, predict):
    targets = (1000 + NOISY).astype(object)
    for first, gap in enumerate(["", "?", "NA"]):
        targets[first:200:10] = gap
    assert "'y' is missing in 60 of 200 rows, which are left out" in train(targets).err
    predicted, _, _ = predict(targets)
    assert np.abs(predicted - 1000 - SIGNAL[TEST]).mean() < 0.2


@pytest.mark.parametrize("infinity", ["inf", "-Infinity", "1e999"])
def test_infinity_is_refused_by_row(train, infinity):
    targets = NOISY.astype(object)
    targets[6] = infinity
    train(targets).refused("infinite value of 'y' in row 7")
    assert not Path("m.model").exists()
