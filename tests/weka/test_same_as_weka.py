import io
import re
from contextlib import redirect_stdout

import numpy as np
import pytest
from helpers import WEKA, written
from weka.listings import OUTPUT, PROBABILITY_LISTING, probabilities

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.cli.main import main
from clcentroid.evaluation.experiments.comparison import p_value
from clcentroid.evaluation.folds import cross_validation_folds
from clcentroid.evaluation.scores import Predictions, Scores

pytestmark = pytest.mark.slow

J48 = "weka.classifiers.trees.J48"
EXAMPLES = [
    "breast-cancer", "contact-lenses", "credit-g", "diabetes", "glass", "ionosphere", "iris",
    "iris.2D", "labor", "segment-challenge", "segment-test", "soybean", "supermarket",
    "unbalanced", "vote", "weather.nominal", "weather.numeric",
]  # fmt: skip
TREE_OPTIONS = ["", "-U", "-C 0.05 -M 5", "-S -A", "-O -J -M 1", "-B", "-U -O -B -A", "-C 0.5"]

CLASS_ROW = re.compile(r"(?m)^( {17}|Weighted Avg\. {4})(?=[\d?])(.{58})(\S+) +(\S+) +")
# If every row gets one class, its MCC is 0/0. With weights, rounding can make Weka's 0.
ZERO_BY_ZERO = re.compile(r"(?m)^( {17}1\.000    1\.000 .{34})0\.000")


def split_report(text):
    """The text without times and curve areas, and those areas."""
    areas = [float(area.replace("?", "nan")) for row in CLASS_ROW.findall(text) for area in row[2:]]
    return re.sub(r"[\d.]+ seconds", "", CLASS_ROW.sub(r"\1\2", text)), areas


def assert_only_rounding_parts_the_areas(weka, words, their_areas):
    """Weka ranks probabilities that are equal but for their last bits, so on small data its areas
    can move by more than the tolerance. Then our probabilities must be Weka's to 12 decimals, and
    our areas of Weka's own probabilities must be Weka's.
    """
    data, areas = clcentroid.load(words[1]), []
    seed = int(words[words.index("-s") + 1])
    folds = cross_validation_folds(data.classes, int(words[words.index("-x") + 1]), seed)
    for flags, rows in (["-no-cv"], data), ([], data[np.concatenate([test for _, test in folds])]):
        command = [*words, *flags, *PROBABILITY_LISTING]
        ours, theirs = map(probabilities, (run_ours(*command), weka(J48, *command)))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)
        scores = Scores(Predictions(rows.classes, rows.classes, theirs, rows.weights, theirs), None)
        names = "area_under_roc", "area_under_prc"
        areas += [*np.column_stack([scores.by_class[name] for name in names]).flat]
        areas += map(scores.weighted, names)
    np.testing.assert_allclose(areas, their_areas, rtol=0, atol=0.000501)


def run_ours(*words):
    with redirect_stdout(io.TextIOWrapper(printed := io.BytesIO(), "utf-8")):
        assert main(["evaluate", "j48", *map(str, words)]) == 0
        return printed.getvalue().decode()


@pytest.fixture
def compare(weka):
    def run(*words, areas=True, near_ties=False):
        theirs, their_areas = split_report(weka(J48, *words))
        ours, our_areas = split_report(run_ours(*words))
        assert ours == ZERO_BY_ZERO.sub(r"\1?    ", theirs)
        close = np.allclose(our_areas, their_areas, rtol=0, atol=0.002001, equal_nan=True)
        if near_ties and not close:
            assert_only_rounding_parts_the_areas(weka, words, their_areas)
        else:
            assert close or not areas, (our_areas, their_areas)

    return run


def random_file(seed, folder, unknown_classes=0.0):
    """Mixed attributes that partly decide the class, with ties, missing values and weights."""
    random = np.random.default_rng(seed)
    rows, classes = random.integers(30, 400), random.integers(2, 6)
    attributes, columns, signal = [], [], random.normal(0, 0.7, rows)
    for index in range(random.integers(2, 9)):
        missing = random.random(rows) < random.choice([0, 0.05, 0.3])
        if random.random() < 0.5:
            column = random.normal(size=rows).round(random.choice([0, 1, 4]))
            signal += column * random.normal()
            attributes.append(Attribute(f"x{index}"))
            columns.append(np.where(missing, np.nan, column))
        else:
            count = random.choice([2, 3, 5, 12])
            column = random.integers(0, count, rows)
            signal += random.normal(size=count)[column]
            attributes.append(
                Attribute(f"n {index}", "nominal", [f"v {k}" for k in range(count + 1)])
            )
            columns.append(np.where(missing, -1, column))
    labels = np.digitize(
        signal, np.quantile(signal, np.sort(random.uniform(0.1, 0.9, classes - 1)))
    )
    labels[random.random(rows) < unknown_classes] = -1
    attributes.append(
        Attribute("class", "nominal", ["a", "b b", "c", "d", "e", "f"][: classes + seed % 2])
    )
    weights = random.uniform(0.2, 3, rows) if seed % 3 else None
    path = folder / f"random{seed}.arff"
    clcentroid.save(Instances(attributes, [*columns, labels], weights=weights), path)
    return path


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_sets(compare, name):
    folds = "2" if name == "supermarket" else "10"
    compare("-t", WEKA / "examples" / f"{name}.arff", "-x", folds)


@pytest.mark.parametrize("options", TREE_OPTIONS[1:])
@pytest.mark.parametrize("name", ["labor", "soybean", "glass", "breast-cancer"])
def test_tree_options(compare, name, options):
    compare("-t", WEKA / "examples" / f"{name}.arff", "-no-cv", *options.split())


@pytest.mark.parametrize("seed", range(48))
def test_random_data(compare, tmp_path, seed):
    options = TREE_OPTIONS[seed % len(TREE_OPTIONS)].split()
    compare(
        "-t", random_file(seed, tmp_path), "-x", "3", "-s", seed - 5, "-k", *options, near_ties=True
    )


@pytest.mark.parametrize("seed", range(100, 106))
def test_rows_of_unknown_class(compare, tmp_path, seed):
    """Weka counts such rows as negatives in the curves' areas, which we do not."""
    compare("-t", random_file(seed, tmp_path, unknown_classes=0.1), "-x", "4", areas=False)


@pytest.mark.parametrize(
    "flags",
    [
        "-T DATA", "-T DATA -x 3 -v -o", "-no-cv -v", "-c first -x 2", "-c 2 -x 2",
        "-split-percentage 66.5 -s 7", "-split-percentage 50 -preserve-order -k",
        "-x 2 -do-not-output-per-class-statistics -M 3", "-g", "-g -B", "-g -M 999",
        "-no-cv -M 999", "-x 3 -p 0",
        "-x 3 -p 1-3,last -distribution", "-no-cv -p 2", "-T DATA -p first-last",
        "-split-percentage 70 -p 0",
    ],
)  # fmt: skip
def test_evaluation_flags(compare, tmp_path, flags):
    path = (
        WEKA / "examples" / "breast-cancer.arff"
        if "-c" in flags.split()
        else random_file(4, tmp_path)
    )
    compare(
        "-t",
        path,
        *(path if word == "DATA" else word for word in flags.split()),
        areas="-c" not in flags.split(),
    )


@pytest.mark.parametrize(
    "listing",
    [
        "PlainText",
        "PlainText -decimals 8 -distribution",
        "PlainText -decimals 1",
        "CSV",
        "CSV -p 1-4 -distribution -decimals 5",
        "CSV -use-tab",
    ],
)
def test_classifications(compare, tmp_path, listing):
    compare("-t", random_file(4, tmp_path, 0.05), "-x", "2", "-classifications", OUTPUT + listing)


def test_classifications_to_a_file(weka, cli, tmp_path):
    words = "-t", random_file(4, tmp_path), "-x", "2", "-classifications"
    theirs = weka(J48, *words, f"{OUTPUT}CSV -suppress -file {tmp_path}/theirs.csv")
    assert cli("evaluate", "j48", *words, "CSV -suppress -file ours.csv").out == theirs
    assert (tmp_path / "ours.csv").read_text() == (tmp_path / "theirs.csv").read_text()


@pytest.mark.parametrize(
    "costs",
    ["0 1\n5 0", "0 2.5\n10 0", "0 0.126\n0.7 0", "-1 1000\n-250 0", "0 -3\n1 0", "0 9.99\n-0.5 0"],
)
def test_costs(compare, tmp_path, costs):
    path = tmp_path / written(f"% costs\n2 2\n{costs}\n", "a.cost")
    compare("-t", WEKA / "examples" / "labor.arff", "-m", path, "-x", "2")


def test_saved_models(weka, cli, tmp_path):
    data = random_file(5, tmp_path)
    weka(J48, "-t", data, "-no-cv", "-M", "4", "-d", tmp_path / "theirs.model")
    cli("evaluate", "j48", "-t", data, "-no-cv", "-M", "4", "-d", "ours.model")
    theirs = weka(J48, "-l", tmp_path / "theirs.model", "-T", data)
    assert (
        split_report(cli("evaluate", "-l", "ours.model", "-T", data).out)[0]
        == split_report(theirs)[0]
    )


def test_threshold_curves(weka, cli, tmp_path):
    words = (
        "-t",
        WEKA / "examples" / "credit-g.arff",
        "-x",
        "2",
        "-threshold-label",
        "bad",
        "-threshold-file",
    )
    weka(J48, *words, tmp_path / "theirs.arff")
    cli("evaluate", "j48", *words, "ours.arff")
    ours, theirs = (clcentroid.load(f"{side}.arff") for side in ("ours", "theirs"))
    assert theirs.attribute_names() == ours.attribute_names()
    np.testing.assert_allclose(ours.to_numpy(), theirs.to_numpy(), rtol=0, atol=1.1e-6)


def test_more_classes_than_letters(compare, tmp_path):
    values = np.arange(90)
    clcentroid.save(Instances.from_arrays(values[:, None], values // 3), tmp_path / "many.arff")
    compare("-t", tmp_path / "many.arff", "-x", "3")
    clcentroid.save(
        Instances.from_arrays(values[:, None], values // 3, weights=values / 7),
        tmp_path / "many.arff",
    )
    compare("-t", tmp_path / "many.arff", "-no-cv")


@pytest.mark.parametrize("flags", [[], ["-D"]], ids=["normal", "discretised"])
@pytest.mark.parametrize("name", ["diabetes", "glass", "labor", "soybean", "credit-g", 1, 2, 3])
def test_naive_bayes(weka, cli, tmp_path, name, flags):
    path = (
        WEKA / "examples" / f"{name}.arff" if isinstance(name, str) else random_file(name, tmp_path)
    )
    words = (
        "-t",
        path,
        "-x",
        "3",
        *flags,
        "-classifications",
        OUTPUT + "CSV -distribution -decimals 9",
    )
    ours, theirs = (
        cli("evaluate", "naive-bayes", *words).out,
        weka("weka.classifiers.bayes.NaiveBayes", *words),
    )
    assert len(probabilities(theirs)) == len(clcentroid.load(path))
    # Far in a normal's tail, the difference of two cumulative shares is rounding noise in both.
    assert (np.abs(probabilities(ours) - probabilities(theirs)).max(axis=1) < 1e-4).mean() >= 0.99


@pytest.mark.parametrize("runs", [2, 10, 100])
def test_the_corrected_t_test(weka, runs):
    random = np.random.default_rng(runs)
    ours, theirs = random.normal(80, 2, runs), random.normal(81, 2, runs)
    expected = float(weka("corrected-t-test", 34 / 66, *np.column_stack([ours, theirs]).ravel()))
    assert p_value(ours - theirs, 34 / 66) == pytest.approx(expected, rel=1e-6)
