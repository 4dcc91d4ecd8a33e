"""In Weka, the classifiers learn what they learn here."""

import csv
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import DIABETES, IRIS, PENGUINS, file_bytes, written
from weka.listings import PROBABILITY_LISTING, probabilities
from weka.package.harness import (
    QUICK,
    TINY,
    our_flags,
    wait_until,
    weka_class,
)

import clcentroid
from tools.weka.classes import OFFERED, java_name

pytestmark = pytest.mark.slow

ANY_CLASS = "-effort fast -epochs 20 -max-centroids 8"

AWKWARD = r"""
@relation 'odd, "data"'
@attribute 'größe\tin cm' numeric
@attribute seen date
@attribute 'a,b' {'','?',' x ','it\'s','line\nbreak','日本🐧'}
@attribute constant {only}
@attribute 'the class' {'100%','{é}','never used'}
@data
1.5,2020-01-01T00:00:00,'',only,'100%',{2.5}
?,2021-06-01T12:00:00,'?',only,'100%'
2.25,?,' x ',?,'100%',{0}
7,1960-02-03T04:05:06,?,only,'{é}',{0.125}
8e-7,1999-12-31T23:59:59,'日本🐧',only,'{é}'
9,2001-01-01T00:00:00,'line\nbreak',only,?
{0 3, 1 2002-02-02T00:00:00, 2 'it\'s', 4 '{é}'},{3}
"""


@pytest.mark.parametrize(
    ("name", "options", "classes", "count"),
    [
        ("single", QUICK["single"], "numeric|date", 18),
        ("sads", QUICK["sads"], "numeric|date", 18),
        ("cooperative", ANY_CLASS, "date", 31),
    ],
    ids=["single", "sads", "cooperative"],
)
def test_check_classifier(weka, name, options, classes, count):
    """`classes` are those that it refuses, and `count` checks remain."""
    report = weka(
        "weka.classifiers.CheckClassifier", "-W", weka_class(name), "--", *options.split()
    )
    results = dict(re.findall(r"(?m)^(.*)\.\.\.(.*)", report))
    assert results.pop("updateable classifier") == results.pop("multi-instance classifier") == "no"
    undeclared = (
        rf"({classes}|string|relational) class|(string|relational) predictors"
        r"|zero training instances|100% missing class"  # at least one row is declared
    )
    declared = [check for check in results if not re.search(undeclared, check)]
    assert len(declared) == count, report
    for check, result in results.items():
        if check not in declared:
            assert result == "no (OK error message)", report
        elif check.startswith("basic predict"):  # its data are random, so ZeroR may well win
            assert result in ("yes", "warning: performs worse than ZeroR"), report
        else:
            assert result == "yes", report


def without_times(report):
    return re.sub(r"Options: .*|[\d.]+ seconds", "", report).strip()


@pytest.mark.parametrize("name", OFFERED)
def test_cross_validation_is_that_of_evaluate(weka, cli, name):
    general = ["-t", PENGUINS, "-x", 3, "-s", 5]
    ours = cli("evaluate", name, *general, *our_flags(QUICK[name])).out
    assert "=== Stratified cross-validation ===" in ours
    assert without_times(weka.run(name, QUICK[name], *general)) == without_times(ours)


def test_a_regression_is_that_of_evaluate(weka, cli):
    general, options = ["-t", DIABETES, "-x", 2], f"{ANY_CLASS} -loss absolute"
    ours = cli("evaluate", "cooperative", *general, *our_flags(options)).out
    assert "=== Cross-validation ===\n\nCorrelation coefficient" in ours
    assert without_times(weka.run("cooperative", options, *general)) == without_times(ours)


def test_a_loss_with_an_exposure_predicts_as_in_evaluate(weka, cli):
    options = f"{ANY_CLASS} -loss tweedie -power 1.2 -exposure age"
    general = ["-t", DIABETES, "-x", 2]
    ours = cli("evaluate", "cooperative", *general, *our_flags(options)).out.splitlines(True)
    shared = "".join(line for line in ours if not line.startswith(("Mean dev", "Total ratio")))
    assert without_times(weka.run("cooperative", options, *general)) == without_times(shared)


def test_numbers_and_intervals(weka, tmp_path):
    """With weights and missing classes, and after Java has serialised the model."""
    rows = clcentroid.load(DIABETES)[:60]
    columns = [*rows.columns[:-1], np.where(np.arange(60) % 9, rows.classes, np.nan)]
    data = clcentroid.Instances(rows.attributes, columns, weights=np.arange(60) % 4 / 2)
    clcentroid.save(data, path := tmp_path / "numbers.arff")
    model = clcentroid.create("cooperative", effort="fast", epochs=20, max_centroids=8)
    numbers = model.build_classifier(data).predict(data)
    weka.create("cooperative", ANY_CLASS)
    assert weka.probe("train", path) == "trained"
    weka.probe("copy")
    assert json.loads(weka.probe("predict", path)) == numbers[:, None].tolist()
    one_by_one = [[model.classify_instance(r), *model.predict_interval(r, 0.8)[0]] for r in data]
    assert json.loads(weka.probe("predictIntervals", path, 0.8)) == one_by_one
    assert "coverage must be above 0 and below 1" in weka.probe("predictIntervals", path, 80)
    weka.create("single", TINY)
    assert "Cannot handle numeric class" in weka.probe("train", path)


@pytest.mark.parametrize("name", OFFERED)
def test_awkward_data_give_the_same_model(weka, cli, tmp_path, name):
    """Weights, missing values, dates, a sparse row and odd labels."""
    data = written(AWKWARD, tmp_path / "awkward.arff")
    assert cli("train", name, "-t", data, "-d", "ours", *our_flags(QUICK[name])).status == 0
    weka.run(name, QUICK[name], "-t", data, "-no-cv", "-d", tmp_path / "wekas.model")
    assert Path("ours").read_bytes() in Path("wekas.model").read_bytes()

    model = clcentroid.load_model("ours")
    expected = model.distributions_for_instances(clcentroid.load(data)).tolist()
    weka.create(name, QUICK[name])
    assert weka.probe("train", data) == "trained"
    weka.probe("copy")
    assert json.loads(weka.probe("predict", data)) == expected
    measures = {f"measure{java_name(key)}": value for key, value in model.measures().items()}
    lines = map(str.split, weka.probe("measures").splitlines())
    assert {key: float(value) for key, value in lines if value != "NaN"} == measures


def test_rows_one_by_one_from_many_threads(weka, penguins):
    model = clcentroid.create("sads", base="naive-bayes").build_classifier(penguins)
    weka.create("sads", "-W naive-bayes")
    weka.probe("train", PENGUINS)
    theirs = json.loads(weka.probe("predictSparseRowsInThreads", PENGUINS))
    assert theirs == model.distributions_for_instances(penguins).tolist()
    assert len(weka.bridges()) <= os.cpu_count()


def test_more_rows_than_one_block_holds(weka, tmp_path):
    points = np.random.default_rng(1).random((50_000, 2)).round(3)
    data = clcentroid.Instances.from_arrays(
        points, np.array([*"abc"])[(points.sum(1) * 1.4).astype(int)]
    )
    clcentroid.save(data, path := tmp_path / "long.arff")
    model = clcentroid.create("single", particles=20, iterations=10).build_classifier(data)
    weka.create("single", TINY)
    weka.probe("train", path)
    assert (
        json.loads(weka.probe("predict", path)) == model.distributions_for_instances(data).tolist()
    )


def test_bagging_in_threads_equals_bagging_in_line(weka):
    def bagged(slots, *options):
        words = f"-I 6 -num-slots {slots} -W {weka_class('sads')} -- -W single -- {TINY}"
        return weka("weka.classifiers.meta.Bagging", "-t", IRIS, *options, *words.split())

    def members(slots):
        report = bagged(slots, "-no-cv", "-print")
        return report[report.index("All the base classifiers") : report.index("Time taken")]

    assert members(3) == members(1)
    in_threads, in_line = (probabilities(bagged(n, "-x", 2, *PROBABILITY_LISTING)) for n in (3, 1))
    assert in_line.shape == (150, 3)
    # With threads, Weka's average differs in the last bit, which can break a tie in a PRC area.
    np.testing.assert_allclose(in_threads, in_line, rtol=0, atol=1e-15)


def test_an_experiment(weka, cli, tmp_path):
    weka(
        *("weka.experiment.Experiment", "-r", "-T", IRIS, "-L", 1, "-U", 1),
        *("-D", f"weka.experiment.CSVResultListener -O {tmp_path / 'results.csv'}"),
        *("-P", "weka.experiment.CrossValidationResultProducer", "--", "-X", 3),
        *("-W", "weka.experiment.ClassifierSplitEvaluator", "--"),
        *("-W", weka_class("single"), "--", *TINY.split()),
    )
    with Path("results.csv").open() as file:
        folds = list(csv.DictReader(file, quotechar="'"))
    assert [float(fold["measureCentroids"]) for fold in folds] == [3, 3, 3]
    assert min(float(fold["Percent_correct"]) for fold in folds) > 60


def test_the_tree_is_drawn(weka, cli):
    general = ["-t", IRIS, "-g"]
    ours = cli("evaluate", "sads", *general, "-W", "naive-bayes").out
    assert ours.startswith("digraph")
    assert weka.run("sads", "-W naive-bayes", *general).strip() == ours.strip()


def test_the_tree_viewer_reads_the_tests_of_mads(weka):
    data = clcentroid.load_example("crossed")
    clcentroid.save(data, path := Path("crossed.arff").resolve())
    model = clcentroid.create("mads", base="naive-bayes").build_classifier(data)
    weka.create("mads", "-W naive-bayes")
    assert weka.probe("train", path) == "trained"
    root, count = weka.probe("parseGraph").splitlines()
    assert f'N0 [label="{root}" ]' in model.graph
    assert int(count) == model.measures()["nodes"]
    assert "naive-bayes[category=" in model.graph


def test_another_weka_loads_a_saved_model(weka, start_weka, tmp_path, penguins):
    saved, listing = tmp_path / "wekas.model", ["-T", PENGUINS, "-p", 0, "-distribution"]
    before = weka.run("single", TINY, "-t", PENGUINS, "-d", saved, *listing)
    assert len(before.splitlines()) > len(penguins)
    model = clcentroid.create("single", particles=20, iterations=10).build_classifier(penguins)
    assert file_bytes(model) in saved.read_bytes()
    assert sys.executable.encode() not in saved.read_bytes()
    with start_weka(CLCENTROID_DEVICE="none such") as other:  # so it cannot have trained again
        assert other.run("single", "", "-l", saved, *listing) == before


def test_strings_are_refused_or_left_out(weka, tmp_path):
    text = "@relation r\n@attribute s string\n@attribute x numeric\n@attribute c {a,b}\n@data\n"
    data = written(text + "one,1,a\ntwo,2,b\n", tmp_path / "strings.arff")
    weka.create("single", TINY)
    assert "Cannot handle string attributes" in weka.probe("train", data)
    weka.create("single", f"{TINY} -do-not-check-capabilities")
    assert weka.probe("train", data) == "trained"
    wait_until(lambda: "left out of training: 's'" in weka.errors)
    assert np.argmax(json.loads(weka.probe("predict", data)), axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["cooperative", "psbml"])
def test_models_that_weka_saved_with_release_2a4a8bf(weka, tmp_path, penguins, name):
    saved = Path(__file__).with_name("saved") / f"{name}.model"
    clcentroid.save(penguins[3::40], rows := tmp_path / "few.arff")
    listing = weka.run(name, "", "-l", saved, "-T", rows, "-p", 0, "-distribution")
    assert listing.strip() == saved.with_suffix(".txt").read_text().strip()


def test_a_model_of_a_number_that_weka_saved_with_release_c77c2be(weka, tmp_path):
    saved = Path(__file__).with_name("saved") / "number.model"
    clcentroid.save(clcentroid.load_example("diabetes")[1::60], rows := tmp_path / "few.arff")
    listing = weka.run("cooperative", "", "-l", saved, "-T", rows, "-p", 0)
    assert listing.strip() == saved.with_suffix(".txt").read_text().strip()
