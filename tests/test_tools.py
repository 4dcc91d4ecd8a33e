"""The commands under tools/ that users are told to run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, cells, written

import clcentroid
from tools.benchmark.speed.swarm_peers import sequential
from tools.reproduce import prepare


def tool(*words):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-m", *words], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_downloads_become_a_data_folder(capsys):
    Path("downloads/more").mkdir(parents=True)
    written("1,5,6\n" * 80 + "\n", "downloads/SPECTF.train")
    written("0,7,8\r\n" * 187, "downloads/more/SPECTF.test")
    written(
        "70.0 1.0 4.0 130.0 322.0 0.0 2.0 109.0 0.0 2.4 2.0 3.0 3.0 2\n" * 270,
        "downloads/heart.dat",
    )
    written("9,1,2\n" * 683 + "8,?,4\n" * 16, "downloads/breast-cancer-wisconsin.data")
    written("1,2,a\n", "downloads/iris.data")
    assert prepare.main(["downloads", "data"]) == 2
    assert "iris.data gives 1 rows instead of 150" in capsys.readouterr().err

    spectf, heart, cancer = (
        clcentroid.load(f"data/{n}.arff.gz") for n in ("spectf", "heart", "breast-cancer")
    )
    assert cells(spectf[[0, -1]]) == [["5", "6", "1"], ["7", "8", "0"]]
    assert sum(attribute.is_nominal for attribute in heart.attributes) == 8
    assert cells(cancer[:1]) == [["1", "2"]]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_sequential_baseline_really_trains(iris):
    points = iris.to_numpy()[:, :4] / 8
    centroids = sequential.fit(points, iris.classes, 100, 50)
    nearest = ((points[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
    assert (nearest == iris.classes).mean() > 0.95


@pytest.mark.slow
def test_the_quick_reproduction(iris):
    clcentroid.save(iris, "iris.arff.gz")
    report = tool("tools.reproduce", "--data", ".", "--quick")
    assert report.count("| iris |") == 4
    assert Path("build/reproduction/figure-5.2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_device_report():
    report = tool("tools.report", "--quick")
    assert "| count_errors |" in report
    assert report.endswith("every device passes\n")
