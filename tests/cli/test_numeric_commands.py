import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DIABETES, IRIS, Linear, written

import clcentroid


@pytest.fixture(autouse=True)
def _trained(cli, _isolated):
    clcentroid.register("linear", Linear)
    written("x,y\n" + "".join(f"{x},{3 * x - 20}\n" for x in range(30)) + "7,\n", "line.csv")
    outcome = cli("train", "linear", "-t", "line.csv", "--numeric", "y", "-d", "m.model")
    assert outcome.status == 0
    assert "'y' is missing in 1 of 31 rows" in outcome.err


def frame(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), na_values="?")


def test_predict(cli):
    written("id,y,x\na,1,0.5\nb,NA,2\n", "new.csv")
    table = frame(cli("predict", "-l", "m.model", "-T", "new.csv", "--interval", 0.9, "-p", "id"))
    assert list(table) == ["row", "actual", "predicted", "lower", "upper", "id"]
    expected = [[1, -18.5, -18.5, -18.5], [np.nan, -14, -14, -14]]
    np.testing.assert_allclose(table.iloc[:, 1:5], expected)
    table = frame(cli("predict", "-l", "m.model", "-T", written("x\n1\n", "new.csv")))
    np.testing.assert_allclose(table, [[1, np.nan, -17]])


class WithPrototypes(Linear):
    def prototypes(self):
        numbers = self._predict_numbers(clcentroid.Instances.from_arrays([[0], [1]], [0, 0]))
        return clcentroid.Instances(self.header.attributes, [[0, 1], numbers])


@pytest.mark.parametrize(
    ("offset", "scale", "expected"),
    [
        (200, 2, "200.6667"),
        (-200, -2, "-200.6667"),
        (12345678, 2e6, "13012345"),
        (1e9, 0.02, "1000000000.00667"),
        (0, 2e-9, "6.666667e-10"),
        (-2 / 3, 2, "0"),
        (0.123456789, 0, "0.123456789"),
    ],
)
def test_predictions_have_the_digits_that_matter(cli, offset, scale, expected):
    clcentroid.register("mine", WithPrototypes)
    model = clcentroid.create("mine").build_classifier(clcentroid.load("line.csv", numeric="y"))
    model.mean, model.coefficients = offset, np.array([0, scale])
    model.save("m.model")
    rows = written(f"x\n{1 / 3}\n", "new.csv")
    assert cli("predict", "-l", "m.model", "-T", rows).out.split()[1] == f"1,?,{expected}"


def test_errors_that_the_report_rounds_away_are_named(cli):
    written("x,y\n0,1e-9\n1,3e-9\n", "tiny.csv")
    words = "evaluate", "linear", "--no-slopes", "-t", "tiny.csv", "--numeric", "y", "-no-cv"
    assert "root mean squared error is 1e-09" in cli(*words).err
    assert cli(*words, "--json").err == cli("evaluate", "linear", "-t", DIABETES).err == ""


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.arff"])
def test_a_test_files_whole_numbers_are_numbers(cli, name):
    rows = pd.DataFrame({"x": [0, 1], "y": [-18, -19]})
    rows.to_csv("t.csv", index=False)
    rows.to_parquet("t.parquet")
    clcentroid.save(clcentroid.Instances.from_frame(rows), "t.arff")  # declares them as labels
    report = json.loads(cli("evaluate", "-l", "m.model", "-T", name, "--json").out)
    assert report["test_data"]["root_mean_squared_error"] == pytest.approx(2)
    assert report["test_data"]["relative_absolute_error"] is None
    assert list(frame(cli("predict", "-l", "m.model", "-T", name)).actual) == [-18, -19]


def test_evaluate(cli):
    report = cli("evaluate", "linear", "-t", DIABETES).out
    assert "\n=== Cross-validation ===\n\nCorrelation coefficient" in report
    assert "Confusion" not in report
    listing = cli("evaluate", "-l", "m.model", "-T", "line.csv", "-p", 1).out
    assert "\n        2    -17        -17   " in listing
    assert "\n       31          ?      1              ? (7)\n" in listing


def test_show_and_list(cli):
    assert "Class:      'y': numeric\n" in cli("show", "m.model").out
    lines = {line.split()[0]: line for line in cli("list").out.splitlines()}
    assert lines["linear"].endswith("For a numeric class.")
    assert lines["cooperative"].endswith("For a nominal or numeric class.")
    assert "The class must be nominal." in " ".join(cli("list", "j48").out.split())


@pytest.mark.parametrize(
    "flags",
    [
        ["-k"],
        ["-m", "[0 1; 1 0]"],
        ["-threshold-file", "curve.csv"],
        ["-p", "0", "-distribution"],
        ["-classifications", "CSV -distribution"],
    ],
)
def test_flags_that_need_labels(cli, flags):
    outcome = cli("evaluate", "linear", "-t", DIABETES, "-d", "new.model", *flags)
    outcome.refused("needs a nominal class, but 'progression' is numeric")
    assert not Path("new.model").exists()


def test_refusals(cli):
    predict = "predict", "-T", "line.csv", "-l"
    cli(*predict, "m.model", "-distribution").refused("-distribution needs a nominal class")
    cli(*predict, "m.model", "--interval", 90).refused("such as 0.9")
    cli("train", "j48", "-t", IRIS, "-d", "j48.model")
    cli(*predict, "j48.model", "--interval", 0.9).refused("needs a numeric class")
    for verb in "evaluate", "compare":
        cli(verb, "j48", "-t", DIABETES).refused("use cooperative")
    cli("reduce", "-t", DIABETES, "-W", "cooperative").refused("psbml needs a nominal one")
