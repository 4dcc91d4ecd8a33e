"""Mistakes are named, and no process is left behind."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import IRIS, written
from weka.package.harness import PATIENCE_SECONDS, wait_until

from clcentroid.weka_bridge.protocol import VERSION

pytestmark = pytest.mark.slow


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
