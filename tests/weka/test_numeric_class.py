"""For the same predicted numbers, the folds, the report and the listings are Weka's."""

import re

import numpy as np
import pytest
from helpers import WEKA, Linear
from weka.listings import OUTPUT

import clcentroid
from clcentroid import Attribute, Classifier, Instances, State

pytestmark = pytest.mark.slow


class Echo(Classifier):
    """As Echo.java."""

    capabilities = Linear.capabilities

    def _fit(self, data):
        pass

    def _predict_numbers(self, data):
        return data.values(0)

    def _get_state(self):
        return State()

    def _set_state(self, state):
        pass


def without_times(text):
    return re.sub(r"[\d.]+ seconds", "", text)


@pytest.fixture
def compare(weka, cli):
    clcentroid.register("echo", Echo)

    def run(*words):
        theirs = weka("Echo", *words)
        assert "===" in theirs
        assert without_times(cli("evaluate", "echo", *words).out) == without_times(theirs)

    return run


def saved(path, said, actual, weights=None):
    attributes = [Attribute("said"), Attribute("n n", "nominal", ["p", "q q"]), Attribute("y")]
    columns = [said, np.arange(len(said)) % 3 - 1, actual]
    clcentroid.save(Instances(attributes, columns, weights=weights), path)
    return path


def random_file(seed, folder):
    """Of any scale, with weights, unknown classes and, for odd seeds, rows without an answer."""
    random = np.random.default_rng(seed)
    rows, scale = random.integers(20, 300), 10.0 ** random.integers(-2, 8)
    actual = random.normal(random.normal(), 1, rows) * scale
    said = actual * random.normal(0.5) + random.normal(0, scale, rows)
    actual[random.random(rows) < 0.1] = np.nan
    said[random.random(rows) < 0.1 * (seed % 2)] = np.nan
    weights = random.uniform(0, 3, rows) * (random.random(rows) > 0.05) if seed % 3 else None
    return saved(folder / f"random{seed}.arff", said, actual, weights)


@pytest.mark.parametrize("seed", range(24))
def test_random_data(compare, tmp_path, seed):
    compare("-t", random_file(seed, tmp_path), "-x", 2 + seed % 9, "-s", seed - 5)


@pytest.mark.parametrize(
    "flags",
    [
        "-T OTHER", "-T OTHER -v -o", "-no-cv", "-split-percentage 66.5 -s 7",
        "-split-percentage 50 -preserve-order", "-do-not-output-per-class-statistics",
        "-x 7 -p 0", "-x 3 -p 1-2", "-no-cv -p 2", "-T OTHER -p first-last",
        "-split-percentage 70 -p 0",
    ],
)  # fmt: skip
@pytest.mark.parametrize("seed", [4, 5])
def test_evaluation_flags(compare, tmp_path, flags, seed):
    other = random_file(seed + 6, tmp_path)
    words = [other if word == "OTHER" else word for word in flags.split()]
    compare("-t", random_file(seed, tmp_path), *words)


@pytest.mark.parametrize(
    "listing",
    ["PlainText -decimals 8", "PlainText -decimals 0", "CSV", "CSV -p 1-2 -decimals 5 -use-tab"],
)
@pytest.mark.parametrize("seed", [1, 4, 5])
def test_classifications(compare, tmp_path, listing, seed):
    compare("-t", random_file(seed, tmp_path), "-x", 3, "-classifications", OUTPUT + listing)


@pytest.mark.parametrize(
    ("said", "actual"),
    [
        ([5, 5, 5, 5], [5, 5, 5, 5]),
        ([1, 2, 3, 4], [5, 5, 5, 5]),
        ([2, 2, 2, 2], [1, 2, 3, 5]),
        ([np.nan] * 4, [1, 2, 3, 5]),
    ],
    ids=["exact", "constant class", "constant answer", "no answers"],
)
def test_undefined_measures(compare, tmp_path, said, actual):
    train = saved(tmp_path / "train.arff", [4, 6], [4, 6])
    compare("-t", train, "-T", saved(tmp_path / "test.arff", said, actual))


def test_a_test_file_with_no_classes_is_refused_where_weka_reports_no_rows(weka, cli, tmp_path):
    clcentroid.register("echo", Echo)
    train = saved(tmp_path / "train.arff", [4, 6], [4, 6])
    words = "-t", train, "-T", saved(tmp_path / "test.arff", [1, 2, 3, 4], [np.nan] * 4)
    assert re.search(r"Total Number of Instances +0\b", weka("Echo", *words))
    cli("evaluate", "echo", *words).refused("nothing to score", "missing in every row")


def test_saved_models(weka, cli, tmp_path):
    clcentroid.register("echo", Echo)
    data = random_file(2, tmp_path)
    weka("Echo", "-t", data, "-no-cv", "-d", tmp_path / "theirs.model")
    cli("train", "echo", "-t", data, "-d", "ours.model")
    theirs = weka("Echo", "-l", tmp_path / "theirs.model", "-T", data)
    ours = cli("evaluate", "-l", "ours.model", "-T", data).out
    assert without_times(ours) == without_times(theirs)


def test_a_model_that_learns_from_its_folds(weka, cli):
    clcentroid.register("linear", Linear)
    words = "-t", WEKA / "examples" / "cpu.arff", "-o"
    theirs = weka("weka.classifiers.rules.ZeroR", *words)
    ours = cli("evaluate", "linear", *words, "--no-slopes").out
    assert without_times(ours) == without_times(theirs)
