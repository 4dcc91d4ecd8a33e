"""No name or label in the data can control the terminal, and data is written exactly."""

import csv
import io
import re

import pytest
from helpers import TINY_FLAGS, not_on_windows, written

from clcentroid.cli import main
from clcentroid.errors import ClcentroidError, log

ODD = "\x1b[2J\x07\x9b\u202e\rx\nforged"
SPELLED = r"\x1b[2J\x07\x9b\u202e"


@pytest.fixture(autouse=True)
def _data():
    odd = ODD.replace("\r", r"\r").replace("\n", r"\n")
    rows = [f"{n % 2 + n / 100},'{'uv'[n % 3 % 2]}{odd}','{'ab'[n % 2]}{odd}'" for n in range(60)]
    lines = [f"@relation 'r{odd}'", f"@attribute 'x{odd}' numeric"]
    lines += [f"@attribute '{n}{odd}' {{'{a}{odd}','{b}{odd}'}}" for n, a, b in ("yuv", "cab")]
    written("\n".join([*lines, "@data", *rows]))


def assert_harmless(outcome):
    assert outcome.status == 0, outcome.err
    text = outcome.out + outcome.err
    assert re.sub("[\n\t]", "", text).isprintable()
    assert "\nforged" not in text


@pytest.mark.parametrize(
    "words",
    [
        ["j48"],
        ["naive-bayes"],
        ["svm"],
        ["stepwise", *TINY_FLAGS],
        ["sads", "--base", "naive-bayes"],
        ["mads", "--base", "naive-bayes"],
        ["cooperative", "--effort", "fast", "--epochs", "2"],
    ],
    ids=lambda words: words[0],
)
def test_reports_and_models(cli, words):
    outcome = cli(
        "evaluate",
        *words,
        "-t",
        "data.arff",
        "-no-cv",
        "--decisions",
        "--by",
        "first-last",
        "-d",
        "m",
    )
    assert_harmless(outcome)
    assert f"a = a{SPELLED}" in outcome.out
    for flags in ([], ["--all"], ["--json"]):
        assert_harmless(cli("show", "m", *flags))


@pytest.mark.parametrize("flags", [["-p", "1-2"], ["-g"], ["--json"], ["--threshold", "0.3"]])
def test_the_other_forms_of_a_report(cli, flags):
    assert_harmless(cli("evaluate", "j48", "-t", "data.arff", *flags))


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
@not_on_windows
def test_experiments(cli, form):
    written("x,c\n" + "1,a\n2,b\n" * 9, "d\x1b\x9b.csv")
    assert_harmless(cli("compare", "j48", "-t", "d\x1b\x9b.csv", "--no-store", "--format", form))


def test_notices_and_errors(cli, monkeypatch):
    def fail(words):
        log.warning("about %s", ODD)
        raise ClcentroidError(ODD)

    monkeypatch.setattr(main, "_dispatch", fail)
    spelled = rf"{SPELLED}\rx\nforged"
    assert cli().err == f"clcentroid: about {spelled}\nclcentroid: {spelled}\n"


def test_csv_stays_exact(cli):
    listing = cli("evaluate", "j48", "-t", "data.arff", "-classifications", "CSV", "-d", "m").out
    for text, label in [(listing, "1:a"), (cli("predict", "-l", "m", "-T", "data.arff").out, "a")]:
        assert any(label + ODD in row for row in csv.reader(io.StringIO(text, newline="")))
