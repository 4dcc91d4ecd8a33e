import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from helpers import IRIS, PENGUINS, ROOT, Majority, accuracy, written
from sklearn.tree import DecisionTreeClassifier

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances
from clcentroid.data.table.splits import stratified_split
from clcentroid.evaluation.experiments.comparison import Comparison, Result
from clcentroid.evaluation.folds import cross_validation_folds

COMPARE = ["compare", "j48", "naive-bayes -D", "-t", IRIS, PENGUINS, "--runs", "3", "--no-store"]


@pytest.fixture
def fits():
    """Registers "counted", and returns the seeds that it has been trained with."""
    seeds = []

    class Counted(Majority):
        def _fit(self, data):
            seeds.append(self.seed)
            if self.smoothing == 7 and self.seed == 2:
                raise ZeroDivisionError("unlucky")
            super()._fit(data)

    clcentroid.register("counted", Counted)
    return seeds


def made_up(**scores):
    sizes = {"test_rows": 1, "training_rows": 2}
    return Comparison(
        Result("d_1", name, run, 1, sizes | {"percent_correct": score})
        for name, values in scores.items()
        for run, score in enumerate(values)
    )


def test_a_run_is_a_stratified_split_with_the_next_seed(iris):
    comparison = clcentroid.compare(["j48 -M 9", DecisionTreeClassifier()], [iris], runs=2, seed=4)
    train, test = stratified_split(iris.classes, 0.34, 5)
    model = clcentroid.create("j48", seed=2, min_instances=9).build_classifier(iris[train])
    model.save("m.model")
    measures = comparison.results[1].measures
    assert measures["percent_correct"] == pytest.approx(100 * accuracy(model, iris[test]))
    assert measures["leaves"] == model.measures()["leaves"]
    assert measures["model_bytes"] == Path("m.model").stat().st_size
    assert comparison.scores("iris", "DecisionTreeClassifier()").min() > 85


def test_folds_are_those_of_evaluate(iris):
    evaluation = Evaluation(iris)
    evaluation.crossvalidate_model(clcentroid.create("j48"), iris, 5, seed=1)
    scores = clcentroid.compare("j48", IRIS, runs=1, folds=5).scores("iris", "j48")
    assert (len(scores), scores.mean()) == (5, pytest.approx(evaluation.percent_correct))


def test_the_folds_of_a_run_are_worked_out_once(iris, monkeypatch):
    seeds = []

    def counted(classes, folds, seed):
        seeds.append(seed)
        return cross_validation_folds(classes, folds, seed)

    monkeypatch.setattr("clcentroid.evaluation.folds.cross_validation_folds", counted)
    assert len(clcentroid.compare("naive-bayes", iris, runs=2, folds=5).results) == 10
    assert seeds == [1, 2]


def test_the_two_tests_of_significance():
    a, b = [70, 72, 71, 69, 73], [71, 74, 71, 71, 74]
    comparison, plain = made_up(a=a, b=b, same=a), scipy.stats.ttest_rel(a, b)
    assert comparison.p_value("d_1", "b", "a", test="paired") == pytest.approx(plain.pvalue)
    corrected = 2 * scipy.stats.t.sf(abs(plain.statistic) * np.sqrt(0.2 / 0.7), 4)
    assert comparison.p_value("d_1", "b", "a") == pytest.approx(corrected)
    assert comparison.p_value("d_1", "same", "a") == 1
    report = comparison.report
    assert "72.20 ± 1.64 v" in report(test="paired")
    assert "71.00 ± 1.58 *" in report(test="paired", baseline="b")
    assert "72.20 ± 1.64 v" not in report()


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("markdown", r"| d\_1 | 1.50 ± 0.71 |"),
        ("markdown", r"| =a\|b\_\& 5% |"),
        ("latex", r"d\_1 & 1.50 $\pm$ 0.71 \\"),
        ("latex", r"& =a\textbar{}b\_\& 5\% \\"),
        ("csv", 'percent_correct,d_1,"\'=a|b_& 5%",2,0,1.5,'),
    ],
)
def test_names_are_escaped(form, expected):
    assert expected in made_up(**{"=a|b_& 5%": [1, 2]}).report(form)


def test_stored_runs_are_not_repeated(fits, iris):
    def new_fits(name="counted", data=iris, **options):
        fits.clear()
        clcentroid.compare([name], [data], store="runs.db", **{"runs": 2} | options)
        return fits

    assert new_fits() == [1, 2]
    assert new_fits(runs=3) == [3]
    clcentroid.save(iris, "renamed.csv")
    assert new_fits("COUNTED -Z 0", "renamed.csv") == []
    assert new_fits("counted -Z 1") == new_fits(percentage=50) == new_fits(seed=9) == [1, 2]
    assert new_fits(data=iris[1:]) == [1, 2]
    weighted = Instances(iris.attributes, iris.columns, weights=iris.weights * 2)
    assert new_fits(data=weighted) == [1, 2]


def test_a_failed_run_stays_in_its_cell_and_is_tried_again(fits, iris):
    for _ in range(2):
        comparison = clcentroid.compare(["counted -Z 7", "j48"], [iris], runs=3, store="runs.db")
    assert fits == [1, 2, 3, 2]
    assert "33.33 ± 0.00 1 of 3 failed [1]" in str(comparison)
    assert "[1] ZeroDivisionError: unlucky" in str(comparison)
    assert comparison.p_value("iris", "j48", "counted -Z 7") < 0.1


def test_a_store_of_format_1_opens_and_grows(cli, fits, iris):
    shutil.copy(ROOT / "tests/evaluation/saved/runs-v1.sqlite", "runs.db")
    clcentroid.compare(["counted"], [iris], runs=1, store="runs.db")
    old, new = csv.DictReader(cli("show", "runs.db").out.splitlines())
    assert (old["data"], old["classifier"], old["training_rows"]) == ("iris", "j48", "99")
    assert '"confidence": 0.25' in old["key"]
    assert (new["classifier"], new["leaves"]) == ("counted", "?")


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "upgrade clcentroid"), ("CREATE TABLE t (x)", "another program")],
)
def test_other_databases_are_left_alone(iris, statement, message):
    with closing(sqlite3.connect("runs.db", isolation_level=None)) as database:
        database.execute(statement)
    before = Path("runs.db").read_bytes()
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.compare(["j48"], [iris], store="runs.db")
    assert Path("runs.db").read_bytes() == before


def test_the_command(cli):
    outcome = cli(*COMPARE, "--format", "csv", "--measure", "kappa,leaves", "--results", "all.arff")
    rows = list(csv.DictReader(outcome.out.splitlines()))
    assert [row["data"] for row in rows] == ["iris", "iris", "penguins", "penguins"] * 2
    runs = clcentroid.load("all.arff")
    assert float(rows[1]["mean"]) == pytest.approx(runs.values("kappa")[3:6].mean())


def test_the_command_stores_its_runs_unless_told_not_to(cli):
    assert "12 of 12 runs are in the store" in [cli(*COMPARE[:-1]) for _ in range(2)][1].err
    assert cli(*COMPARE).err == ""


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--baseline", "j4"], "did you mean 'j48'"),
        (["--format", "tex"], "no format 'tex'"),
        (["--measure", "kapa"], "did you mean 'kappa'"),
        (["-x", "1"], "folds must be a whole number, at least 2"),
        (["-x", "999"], "iris has 150 rows, too few for 999 folds"),
        (["-split-percentage", "100"], "above 0 and below 100"),
        (["-x", "2", "-split-percentage", "50"], "cannot be used with"),
        (["j48"], "two classifiers are both named"),
        (["j48 -Q"], "j48 has no option -Q"),
        (["--output", IRIS], "will not write over the input"),
        (["--jobs", "2", "--scheduler", "x"], "jobs cannot be used with a scheduler"),
    ],
)
def test_mistakes(cli, more, cause):
    cli(*COMPARE, *more).refused(cause)


def test_the_command_fails_if_every_run_does(cli):
    Path("two.csv").write_text("x,c\n1,a\n2,b\n")
    cli("compare", "j48", "-t", "two.csv").refused("every run failed", "leaves no test rows")


def test_paths_are_read_with_the_encoding():
    rows = "x,size\n" + "1,groß\n2,winzig\n" * 10
    path = written(rows.encode("windows-1252"), "sizes.csv")
    with pytest.raises(clcentroid.ClcentroidError, match="encoding"):
        clcentroid.compare("j48", path, runs=1)
    comparison = clcentroid.compare("j48", path, runs=1, encoding="windows-1252")
    assert comparison.scores("sizes", "j48").tolist() == [100]


def test_numpy_s_whole_numbers_give_the_same_runs_and_store(cli, iris):
    plain = clcentroid.compare("j48", iris, runs=2, seed=3)
    given = clcentroid.compare("j48", iris, runs=np.int64(2), seed=np.int64(3), store="runs.db")
    assert given.to_instances().values("run").tolist() == [1, 2]
    assert given.report(measures=np.array(["kappa"])) == plain.report(measures="kappa")
    stored = csv.DictReader(cli("show", "runs.db").out.splitlines())
    assert [row["run"] for row in stored] == ["1", "2"]


def test_arguments_of_the_wrong_kind(iris):
    comparison, j48 = made_up(a=[1, 2]), clcentroid.create("j48")
    assert comparison.report("csv", measures=[]) == comparison.report("csv")
    with pytest.raises(ClcentroidError, match="above 0 and below 100, not '66'"):
        clcentroid.compare("j48", iris, percentage="66")
    with pytest.raises(ClcentroidError, match="above 0 and below 100, not '66'"):
        Evaluation(iris).evaluate_train_test_split(j48, iris, "66")
    with pytest.raises(ClcentroidError, match="significance must be above 0 and below 1"):
        comparison.report(significance="5%")
    with pytest.raises(ClcentroidError, match="a dictionary gives them names"):
        clcentroid.compare("j48", [iris.to_frame()] * 2)


def test_the_store_is_closed_whatever_happens(cli, iris, monkeypatch):
    """Windows cannot remove a file that is open."""
    opened, connect = [], sqlite3.connect

    def watched(*arguments, **keywords):
        opened.append(connect(*arguments, **keywords))
        return opened[-1]

    class Interrupted(Majority):
        def _fit(self, data):
            raise KeyboardInterrupt

    monkeypatch.setattr(sqlite3, "connect", watched)
    for _ in range(2):
        clcentroid.compare("j48", iris, runs=1, store="runs.db")
    assert cli("show", "runs.db").status == 0
    with pytest.raises(KeyboardInterrupt):
        clcentroid.compare(Interrupted(), iris, store="runs.db")
    with pytest.raises(ClcentroidError, match="not a database"):
        clcentroid.compare("j48", iris, store=written("no database\n" * 99, "notes.txt"))
    assert len(opened) == 5
    for connection in opened:
        with pytest.raises(sqlite3.ProgrammingError, match="closed"):
            connection.cursor()
