"""Installs the project as users do. Slow, so only `pytest -m slow` runs these."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel():
    run("git", "clone", ROOT, "checkout")
    run(sys.executable, "-m", "build", "--outdir", "dist", "checkout")  # by way of the sdist
    shutil.rmtree("checkout")
    return next(Path("dist").glob("*.whl"))


def git_url():
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_outside_the_checkout(source):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", source())
    run(
        "venv/bin/python",
        "-c",
        "import clcentroid as c; c.save(c.load_example('wdbc'), 'w.arff.gz')",
    )
    run("venv/bin/clcentroid", "train", "stepwise", "-t", "w.arff.gz", "-d", "m.model")
    rows = [
        line.split(",")
        for line in run(
            "venv/bin/clcentroid", "predict", "-l", "m.model", "-T", "w.arff.gz"
        ).split()
    ]
    assert len(rows) == 570
    assert sum(actual == predicted for _, actual, predicted, _ in rows) > 530
