import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import IRIS, PENGUINS, TINY, TINY_FLAGS, Majority, cells, file_bytes, written

import clcentroid
from clcentroid.cli.main import VERBS, command_of
from clcentroid.core.registry import RESERVED_FLAGS

# Newer than the plugins that may already have them, so a classifier's own flag comes first.
YIELDING_FLAGS = {
    "--by", "--decisions", "--encoding", "--eval-set", "--group", "--memory", "--text",
    "--threshold", "--time",
}  # fmt: skip
HEADER = "@relation r\n@attribute x numeric\n@attribute c {a,'b, c'}\n@data\n"


@pytest.fixture
def model(cli):
    written(HEADER + "1,a\n2,a\n8,'b, c'\n9,'b, c'\n")
    assert cli("train", "single", "-t", "data.arff", "-d", "m.model", *TINY_FLAGS).status == 0
    return "m.model"


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.reader(io.StringIO(outcome.out)))


def test_the_main_job(process, penguins):
    written(gzip.compress(PENGUINS.read_bytes()), "p.arff.gz")
    training = process(
        "train", "stepwise", "-t", "p.arff.gz", "-d", "m.model", "--seed=3", *TINY_FLAGS
    )
    assert (training.status, training.out) == (0, "")
    assert training.err.startswith("clcentroid: training on ")

    expected = clcentroid.create("stepwise", seed=3, **TINY).build_classifier(penguins)
    assert Path("m.model").read_bytes() == file_bytes(expected)
    titles, *rows = rows_of(process("predict", "-l", "m.model", "-T", "p.arff.gz"))
    assert titles == ["row", "actual", "predicted", "confidence"]
    assert [row[:3] for row in rows] == [
        [str(number), actual[-1], predicted]
        for number, actual, predicted in zip(
            range(1, 345), cells(penguins), expected.predict(penguins), strict=True
        )
    ]


def test_predicting_csv_without_a_class_and_carrying_columns(cli, model):
    written("row,x\nfirst,9\nsecond,1\n", "new.csv")
    titles, first, second = rows_of(
        cli("predict", "-l", model, "-T", "new.csv", "-distribution", "-p", "1")
    )
    assert titles[4:] == ["p_a", "p_b, c", "input_row"]
    assert first == ["1", "?", "b, c", first[5], first[4], first[3], "first"]
    assert second[2] == "a"


@pytest.mark.parametrize("name", ["out.csv", "out.arff", "out.arff.gz"])
def test_predictions_to_a_file(cli, model, name):
    printed = rows_of(cli("predict", "-l", model, "-T", "data.arff"))
    assert cli("predict", "-l", model, "-T", "data.arff", "--output", name) == (0, "", "")
    assert cells(clcentroid.load(name)) == printed[1:]


def test_predicting_no_rows(cli, model):
    assert len(rows_of(cli("predict", "-l", model, "-T", written(HEADER, "none.arff")))) == 1


@pytest.mark.parametrize("attribute", ["island", "1", "first"])
def test_choosing_the_class(cli, attribute):
    cli("train", "single", "-t", PENGUINS, "-c", attribute, "-d", "m.model", *TINY_FLAGS)
    assert "Class:      'island'" in cli("show", "m.model").out


def test_show(cli, model):
    text = cli("show", "-l", model).out
    assert text.startswith("Classifier: single --particles 20 --iterations 10\n")
    assert text.endswith(str(clcentroid.load_model(model)))


@pytest.mark.parametrize(
    ("line", "causes"),
    [
        ("train single -t absent.arff -d m.model", ["absent.arff", "No such file"]),
        ("train single -t bad.arff -d m.model", ["bad.arff, line 6", "needs a number"]),
        ("train single -t empty.arff -d m.model", ["empty.arff has no rows"]),
        ("train single -t data.arff -c x -d m.model", ["'x' is numeric"]),
        ("train single -t data.arff -c 3 -d m.model", ["only 2 attributes"]),
        ("train single -t data.arff -d data.arff", ["will not write over the input"]),
        ("train single -t bad.arff -d absent/m.model", ["cannot write absent/m.model"]),
        ("train single -t data.arff -d .", ["it is a folder"]),
        ("train single -t data.arff", ["missing -d MODEL"]),
        ("train single -t data.arff -d", ["-d needs a value"]),
        ("train single -t data.arff -t data.arff", ["-t is given twice"]),
        ("train -t data.arff -d m.model", ["name a classifier"]),
        ("train singel -t data.arff -d m.model", ["did you mean 'single'"]),
        ("train single extra -t data.arff -d m.model", ["unexpected 'extra'"]),
        ("train single -t data.arff -d m.model --particle 3", ["did you mean '--particles'"]),
        ("train single -t data.arff -doNotGuess", ["no option -doNotGuess"]),
        ("train single -t data.arff -d m.model --particles many", ["whole number", "'many'"]),
        ("train single -t data.arff -d m.model --device abacus", ["matches 'abacus'"]),
        ("predict -l data.arff -T data.arff --output old.csv", ["not a clcentroid model"]),
        ("predict -l cut.model -T data.arff --output old.csv", ["cut.model is a damaged model"]),
        ("predict -l m.model -T bad.arff --output old.csv", ["bad.arff, line 6"]),
        ("predict -l m.model -T old.csv", ["lacks the attribute 'x'"]),
        ("predict -l m.model -T data.arff --output m.model", ["will not write over"]),
        ("train cooperative -t data.arff --cost-matrix a.cost -d a.cost", ["over the input"]),
        ("evaluate j48 -t data.arff -d old.csv -threshold-file old.csv", ["two outputs"]),
        ("train cooperative -t - --eval-set - -d m.model", ["only one file can be standard input"]),
        ("show m.model -l cut.model", ["not both m.model and cut.model"]),
        ("evaluate -l m.model -T data.arff --jobs 0", ["jobs must be 1 or more"]),
        ("update -l m.model -t data.arff -d new.model --jobs 0", ["jobs must be 1 or more"]),
        ("reduce -t data.arff -W j48 -C 0.1", ["options go after --"]),
        ("trian", ["did you mean 'train'"]),
    ],
)
def test_mistakes_are_explained_and_touch_no_file(cli, model, line, causes):
    written(HEADER + "1,a\none,a\n", "bad.arff")
    written(HEADER, "empty.arff")
    written("y\n1\n", "old.csv")
    written("2 2\n0 1\n1 0\n", "a.cost")
    written(Path(model).read_bytes()[:200], "cut.model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli(*line.split()).refused(*causes)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("verb", VERBS)
def test_help_covers_every_flag(cli, verb):
    command = command_of(verb)
    text = cli(verb, "--help").out
    spellings = {spelling for flag in command.flags for spelling in flag.spellings.split()}
    assert all(spelling in text for spelling in spellings)
    assert f"example: clcentroid {verb}" in text
    assert not command.takes_classifier or spellings <= RESERVED_FLAGS | YIELDING_FLAGS


@pytest.mark.parametrize("flag", sorted(YIELDING_FLAGS))
def test_a_plugin_keeps_a_flag_that_a_command_has_too(cli, flag):
    option = flag.removeprefix("--")
    clcentroid.register("own", type("Own", (Majority,), {option: clcentroid.Option(0, "its own")}))
    assert cli("train", "own", "-t", IRIS, "-d", "own.model", flag, "7").status == 0
    assert clcentroid.load_model("own.model").options[option] == 7


def test_a_classifier_s_help_gives_defaults(cli):
    assert "particles in the swarm (default: 500)" in cli("train", "single", "--help").out


def test_the_first_help_imports_nothing_heavy(process):
    imports = process("--help", PYTHONPROFILEIMPORTTIME="1").err
    assert "clcentroid.cli.main" in imports
    assert not any(name in imports for name in ("numpy", "pyopencl", "pyarrow"))


def test_labels_that_the_locale_cannot_show(process):
    written(HEADER.replace("{a,", "{猫,") + "1,猫\n")
    outcome = process("evaluate", "j48", "-t", "data.arff", "-no-cv", PYTHONIOENCODING="ascii")
    assert (outcome.status, "\\u732b" in outcome.out) == (0, True)


def test_a_closed_pipe_is_silent(cli):
    cli("train", "single", "-t", IRIS, "-d", "m.model", *TINY_FLAGS)
    command = [sys.executable, "-m", "clcentroid", "predict", "-l", "m.model", "-T", IRIS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)
