"""The package of tools/weka, built and installed into a Weka home of our own."""

import os
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import ROOT, WEKA
from weka.package.harness import Weka, build

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """A Weka home of our own, and the plugins of unruly.py installed for Python."""
    folder = tmp_path_factory.mktemp("package")
    plugin = folder / "unruly-1.dist-info"
    plugin.mkdir()
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: unruly\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text(
        "[clcentroid.classifiers]\nunruly = unruly:Unruly\nclashing = unruly:Clashing\n"
    )
    path = os.pathsep.join(map(str, [folder, HERE, ROOT / "tests"]))
    return os.environ | {
        "WEKA_HOME": str(folder / "home"),
        "PYTHONPATH": path,
        "CLCENTROID_PYTHON": "",
    }


@pytest.fixture(scope="session")
def start_weka(java, environment, tmp_path_factory):
    """Builds and installs the package, and gives a way to start Weka."""
    folder, jar = tmp_path_factory.mktemp("java"), WEKA / "weka.jar"
    built = build(environment, "--output", folder / "package.zip", "--also", "unruly")
    assert built.returncode == 0, built.stderr
    subprocess.run(["javac", "-cp", jar, "-d", folder, *HERE.parent.rglob("*.java")], check=True)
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
