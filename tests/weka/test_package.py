"""The package of tools/weka, installed into real Weka. Only `pytest -m slow` runs these."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import IRIS, PENGUINS, ROOT, WEKA, file_bytes, written

import clcentroid
from clcentroid.classifiers.contract.options import declared_options
from clcentroid.classifiers.contract.registry import classifier_class
from clcentroid.weka_bridge.protocol import VERSION
from tools.weka.classes import JAVA_PACKAGE, OFFERED, TAKEN_FLAGS, java_name

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
PATIENCE_SECONDS = 90  # after which Weka counts as hanging

TINY = "-particles 20 -iterations 10"
QUICK = {
    "cooperative": "-max-centroids 4 -epochs 2 -objective macro-f1 -seed 3",
    "single": f"{TINY} -topology global -velocity-min -0.5 -seed -7",
    "stepwise": f"{TINY} -overstep 2",
    "sads": f"-S -C 0.1 -cross-fit 2 -W single -- {TINY}",
    "mads": f"-min-subset 90 -no-collapse -W single -- {TINY}",
    "psbml": "-grid 2 -epochs 2 -neighborhood L5 -W sads -- -U -W naive-bayes -- -D",
}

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


def weka_class(name):
    return f"{JAVA_PACKAGE}.{java_name(name)}"


def our_flags(options):
    return re.sub(r"(?<!\S)-(?=[a-z]{2})", "--", options).split()


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Weka:
    """One JVM with the package installed. Calling it runs a main class, and returns its output."""

    def __init__(self, command, environment, log):
        self._log, self._mark = log, uuid.uuid4().hex
        with log.open("w") as errors:
            self.java = subprocess.Popen(
                [*command, "Runner"],
                env=environment | {"STARTED_BY_TEST": self._mark},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            )
        self._reader = ThreadPoolExecutor(1)

    def __call__(self, *words):
        self._log_start = self._log.stat().st_size
        print(*words, sep="\t", file=self.java.stdin, flush=True)
        return self._reader.submit(self._read).result(PATIENCE_SECONDS)

    def run(self, name, options, *general):
        return self("weka.Run", "-no-scan", weka_class(name), *general, *options.split())

    def probe(self, *words):
        return self("Probe", *words).strip()

    def create(self, name, options=""):
        assert self.probe("create", weka_class(name), *options.split()) == ""

    @property
    def errors(self):
        """The error output since the last call began."""
        return self._log.read_bytes()[self._log_start :].decode()

    def descendants(self):
        """By an inherited variable, which finds orphans too."""
        found = set()
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if self._mark.encode() in environment.read_bytes():
                    found.add(int(environment.parent.name))
        return found - {self.java.pid}

    def bridges(self):
        return [
            pid
            for pid in self.descendants()
            if b"weka_bridge" in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]

    def close(self):
        self.java.kill()
        for pid in self.descendants():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._reader.shutdown()
        with suppress(BrokenPipeError):
            self.java.__exit__(None, None, None)

    def _read(self):
        text = ""
        while not text.endswith("\0\n"):
            line = self.java.stdout.readline()
            assert line, f"Weka has stopped: {self.errors}"
            text += line
        return text.removesuffix("\0\n")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A Weka home of our own, and the plugins of unruly.py installed for Python."""
    folder = tmp_path_factory.mktemp("package")
    plugin = folder / "unruly-1.dist-info"
    plugin.mkdir()
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: unruly\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text(
        "[clcentroid.classifiers]\nunruly = unruly:Unruly\nclashing = unruly:Clashing\n"
    )
    path = os.pathsep.join(map(str, [folder, HERE, HERE.parent]))
    return os.environ | {
        "WEKA_HOME": str(folder / "home"),
        "PYTHONPATH": path,
        "CLCENTROID_PYTHON": "",
    }


def build(environment, *words):
    command = [sys.executable, "-m", "tools.weka", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def start_weka(java, environment, tmp_path_factory):
    """Builds and installs the package, and gives a way to start Weka."""
    folder, jar = tmp_path_factory.mktemp("java"), WEKA / "weka.jar"
    built = build(environment, "--output", folder / "package.zip", "--also", "unruly")
    assert built.returncode == 0, built.stderr
    subprocess.run(["javac", "-cp", jar, "-d", folder, *HERE.glob("*.java")], check=True)
    command = [
        *java,
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "-Djava.awt.headless=true",
        "-XX:TieredStopAtLevel=1",  # starts faster
        *("-cp", f"{jar}{os.pathsep}{folder}"),
    ]
    manager = [*command, "weka.core.WekaPackageManager", "-offline"]
    subprocess.run(
        [*manager, "-install-package", folder / "package.zip"], env=environment, check=True
    )

    @contextmanager
    def start(**variables):
        weka = Weka(command, environment | variables, folder / f"{uuid.uuid4().hex}.log")
        try:
            yield weka
        finally:
            weka.close()

    return start


@pytest.fixture(scope="module")
def weka(start_weka):
    with start_weka() as shared:
        shared.probe("choices")  # loads the packages, which not every main class does
        yield shared


# Installing, and options


def test_the_package_manager_lists_it(start_weka):
    with start_weka() as weka:
        words = "weka.core.WekaPackageManager\t-offline\t-list-packages\tinstalled\n"
        listing, _ = weka.java.communicate(words, PATIENCE_SECONDS)  # that class ends the JVM
    assert re.search(r"\tYes\tclcentroid: ", listing)


def test_the_windows_offer_the_classifiers(weka):
    ours = {name for name in weka.probe("choices").split() if name.startswith(JAVA_PACKAGE)}
    assert ours == set(map(weka_class, [*QUICK, "unruly"]))


@pytest.mark.parametrize("name", OFFERED)
def test_every_option_is_a_property_and_a_flag(weka, name):
    weka.create(name)
    rows = [line.split("\t") for line in weka.probe("properties").splitlines()]
    shown = {bean.lower(): (value, tip) for bean, value, tip in rows}
    weka.run(name, "-h")
    flags = re.findall(r"(?m)^-(\S+)", weka.errors.partition("Options specific to")[2])
    for option in declared_options(classifier_class(name)).values():
        value, tip = shown[option.name.replace("_", "")]
        assert value.lower() == str(option.default).lower()
        assert option.help in tip
        assert option.flags[0].lstrip("-") in flags


@pytest.mark.parametrize("name", OFFERED)
def test_wekas_checks_of_options_and_properties(weka, name):
    weka.create(name)
    report = weka.probe("check", *QUICK[name].split())
    assert re.findall(r"\.\.\.(.*)", report) == ["yes"] * 8, report


def test_a_copy_keeps_the_options(weka):
    weka.create("psbml", "-device cpu -jobs 2 " + QUICK["psbml"])
    before = weka.probe("options")
    assert before.startswith("-device cpu -jobs 2 -seed 1 -W sads -grid 2 -neighborhood L5 ")
    assert before.endswith(" -- -U -W naive-bayes -- -D")
    weka.probe("copy")
    assert weka.probe("options") == before
    assert "psbml is not trained yet" in weka.probe("predict", IRIS)


def test_the_build_knows_all_of_wekas_own_flags(weka):
    weka.run("sads", "-h")
    listed = set(re.findall(r"(?m)(?:^| or )-([\w-]+)", weka.errors))
    declared = declared_options(classifier_class("sads")).values()
    listed.add("z")  # which Weka always reads, but lists only for classifiers that write code
    assert listed - {option.flags[0].lstrip("-") for option in declared} == TAKEN_FLAGS


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--also", "clashing"], "the flag -toggle, which is taken in Weka"),
        (["--also", "singel"], "did you mean 'single'"),
        (["--weka-jar", "absent.jar"], "there is no absent.jar"),
    ],
)
def test_the_build_refuses(java, environment, tmp_path, words, cause):
    done = build(environment, "--output", tmp_path / "package.zip", *words)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "package.zip").exists()


# Learning


@pytest.mark.parametrize("name", ["single", "sads"])
def test_check_classifier(weka, name):
    report = weka(
        "weka.classifiers.CheckClassifier", "-W", weka_class(name), "--", *QUICK[name].split()
    )
    results = dict(re.findall(r"(?m)^(.*)\.\.\.(.*)", report))
    assert results.pop("updateable classifier") == results.pop("multi-instance classifier") == "no"
    undeclared = (
        r"(numeric|date|string|relational) class|(string|relational) predictors"
        r"|zero training instances|100% missing class"  # at least one row is declared
    )
    declared = [check for check in results if not re.search(undeclared, check)]
    assert len(declared) == 18, report
    for check, result in results.items():
        if check not in declared:
            assert result == "no (OK error message)", report
        elif check.startswith("basic predict"):  # its data are random, so ZeroR may well win
            assert result in ("yes", "warning: performs worse than ZeroR"), report
        else:
            assert result == "yes", report


@pytest.mark.parametrize("name", OFFERED)
def test_cross_validation_is_that_of_evaluate(weka, cli, name):
    def without_times(report):
        return re.sub(r"Options: .*|[\d.]+ seconds", "", report).strip()

    general = ["-t", PENGUINS, "-x", 3, "-s", 5]
    ours = cli("evaluate", name, *general, *our_flags(QUICK[name])).out
    assert "=== Stratified cross-validation ===" in ours
    assert without_times(weka.run(name, QUICK[name], *general)) == without_times(ours)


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
    def bagged(slots):
        words = f"-o -v -x 2 -I 6 -num-slots {slots} -W {weka_class('sads')} -- -W single -- {TINY}"
        report = weka("weka.classifiers.meta.Bagging", "-t", IRIS, *words.split())
        return report[report.index("=== Stratified") :]

    assert bagged(3) == bagged(1)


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


# Failing


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("single", "-particles many", "-particles needs a whole number"),
        ("single", "-particles 0", "option particles must be a whole number, at least 1"),
        ("single", "-topology star", "-topology needs one of <ring|global>"),
        ("single", "-partikles 5", "Illegal options: -partikles"),
        ("single", "-device abacus", "no OpenCL device matches 'abacus'"),
        ("psbml", "-jobs 0", "jobs must be 1 or more"),
        ("sads", "-W stepwize", "did you mean 'stepwise'"),
        ("sads", '-W "single', """unknown classifier '"single'"""),
        ("sads", "-W single -- -overstep 2", "single has no option --overstep"),
        ("sads", "-W unruly -- -misdeed raise", "RuntimeError: out of luck"),
    ],
)
def test_mistakes_are_named(weka, name, options, cause):
    assert weka.run(name, options, "-t", IRIS).strip() == ""
    assert cause in weka.errors


def test_output_from_python_stays_off_the_pipe(weka):
    weka.create("unruly", "-Z 1")
    assert weka.probe("train", IRIS) == "trained"
    wait_until(lambda: "noise from a child" in weka.errors)
    assert "noise from print" in weka.errors
    assert json.loads(weka.probe("predict", IRIS))[0] == [1 / 3] * 3


def test_a_python_that_will_not_do(start_weka, tmp_path):
    def script(name, body):
        Path(written(f"#!/bin/sh\n{body}\n", name)).chmod(0o755)
        return tmp_path / name

    def training_with(python):
        weka.probe("setProperty", "clcentroid.python", python)
        return weka.probe("train", IRIS)

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    with start_weka(CLCENTROID_PYTHON=str(tmp_path / "absent")) as weka:
        weka.create("sads", "-W naive-bayes")
        advice = r".*\n.*pip install \. .*CLCENTROID_PYTHON"
        assert re.search(f"absent: .*No such file{advice}", weka.probe("train", IRIS))
        missing_package = training_with(tmp_path / "bare/bin/python")
        assert re.search(f"No module named 'clcentroid'{advice}", missing_package)
        newer = script("newer", f"echo clcentroid-weka-bridge {VERSION + 1}; read line")
        assert re.search(f"protocol {VERSION}, but .* speaks {VERSION + 1}", training_with(newer))

        weka.probe("setProperty", "clcentroid.startSeconds", 1)
        assert "no answer in 1 s" in training_with(script("mute", "exec sleep 600"))
        wait_until(lambda: not weka.descendants(), 10)

        weka.probe("setProperty", "clcentroid.startSeconds", PATIENCE_SECONDS)
        chatty = script("chatty", f'printf "Welcome"; "{sys.executable}" "$@"')
        assert training_with(chatty) == "trained"


def stall(weka, marks):
    """Starts a fit that will not end, in two workers of the bridge's."""
    marks.mkdir()
    weka.create("psbml", f"-grid 2 -jobs 2 -W unruly -- -misdeed stall -marks {marks}")
    weka.probe("trainInBackground", IRIS)
    wait_until(lambda: len(list(marks.iterdir())) == 2)
    assert {int(mark.name) for mark in marks.iterdir()} < weka.descendants()


def test_a_dead_process_is_reported_and_replaced(start_weka, tmp_path):
    with start_weka() as weka:
        stall(weka, tmp_path / "marks")
        os.kill(*weka.bridges(), signal.SIGKILL)
        assert "Python process of clcentroid died (exit status 137)" in weka.probe("join")
        wait_until(lambda: not weka.descendants(), 10)

        weka.create("sads", "-W naive-bayes")
        assert weka.probe("train", IRIS) == "trained"
        before, (idle,) = weka.probe("predict", IRIS), weka.bridges()
        os.kill(idle, signal.SIGKILL)
        wait_until(lambda: not Path(f"/proc/{idle}").exists() and not weka.descendants(), 10)
        assert json.loads(weka.probe("predict", IRIS)) == json.loads(before)


@pytest.mark.parametrize("ending", ["interrupt", "exit", "kill"])
def test_no_process_outlives_its_use(start_weka, tmp_path, ending):
    with start_weka() as weka:
        stall(weka, tmp_path / "marks")
        if ending == "interrupt":  # as the Explorer's Stop button does
            assert "InterruptedException" in weka.probe("interrupt")
        else:
            (weka.java.stdin.close if ending == "exit" else weka.java.kill)()
            weka.java.wait(PATIENCE_SECONDS)
        wait_until(lambda: not weka.descendants(), 10)
