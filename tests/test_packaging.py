"""Installing the project as users do."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

FIND_BUNDLED_FILES = """
import clcentroid
from clcentroid.opencl.runtime.context import family_source
print(clcentroid.__file__, len(clcentroid.load_example("iris")), "kernel" in family_source("pso"))
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel():
    run("git", "clone", ROOT, "checkout")
    run(sys.executable, "-m", "build", "--outdir", "dist", "checkout")  # by way of the sdist
    shutil.rmtree("checkout")
    return next(Path("dist").glob("*.whl"))


def git_url():
    return f"git+{ROOT.as_uri()}"


def test_a_checkout_that_hides_the_installed_package_finds_its_own_files():
    libraries = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # -S leaves out the hooks of an editable install, which a plain `pip install .` lacks too.
    output = run(sys.executable, "-S", "-c", FIND_BUNDLED_FILES, cwd=ROOT, env=libraries)
    assert output == f"{ROOT / 'clcentroid' / '__init__.py'} 150 True\n"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_outside_and_inside_the_checkout(source):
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
    inside = run(Path("venv/bin/python").absolute(), "-c", FIND_BUNDLED_FILES, cwd=ROOT)
    assert inside.endswith(" 150 True\n")
