"""Installing the project as users do."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT

import clcentroid

FOR_PREDICTING = ROOT / "tools" / "predict-requirements.txt"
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
    train = ["venv/bin/clcentroid", "train", "stepwise", "-t", "w.arff.gz", "-d", "m.model"]
    if "--install-driver" in subprocess.run(train, capture_output=True, text=True).stderr:
        run("venv/bin/clcentroid", "devices", "--install-driver")  # as on AMD's Zen 5
        run(*train)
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


def test_predicting_asks_for_the_same_versions_as_a_plain_install():
    plain = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert set(FOR_PREDICTING.read_text("utf-8").splitlines()[1:]) < set(plain)


@pytest.mark.slow
def test_a_server_predicts_without_opencl_or_the_driver_s_downloader(cli, penguins):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", "-r", FOR_PREDICTING)
    run("venv/bin/pip", "install", "--no-compile", "--no-deps", git_url())
    installed = run("venv/bin/pip", "freeze").lower()
    assert not [name for name in ("pyopencl", "pocl", "rattler") if name in installed]

    penguins.to_frame().to_parquet("p.parquet")
    clcentroid.save(penguins, "p.csv")
    for name in clcentroid.available():
        clcentroid.create(name).build_classifier(penguins).save(f"{name}.model")
        words = ["predict", "-l", f"{name}.model", "-T", "p.parquet"]
        assert run("venv/bin/clcentroid", *words) == cli(*words).out
    words = ["predict", "-l", "cooperative.model", "-T", "p.csv", "--reasons", "2", "--novelty"]
    assert run("venv/bin/clcentroid", *words) == cli(*words).out

    train = ["venv/bin/clcentroid", "train", "cooperative", "-t", "p.csv", "-d", "m.model"]
    refusal = subprocess.run(train, capture_output=True, text=True)
    assert refusal.returncode == 2
    assert "training needs pyopencl" in refusal.stderr
