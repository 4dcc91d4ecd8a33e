"""Real Weka, from tools/fetch-weka. Without it these tests skip, except in CI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import WEKA


@pytest.fixture(scope="session")
def java():
    """The start of a command line that runs Weka offline, in English and in UTC."""
    if not ((WEKA / "weka.jar").exists() and shutil.which("javac")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a JDK and tools/fetch-weka")
    return [
        "java",
        "-Dweka.packageManager.offline=true",
        "-Duser.language=en",
        "-Duser.timezone=UTC",
        "-Dfile.encoding=UTF-8",
    ]


@pytest.fixture(scope="session")
def weka(java, tmp_path_factory):
    """Runs a class of Weka's with arguments, and returns what it printed."""
    jar, classes = WEKA / "weka.jar", tmp_path_factory.mktemp("classes")
    sources = Path(__file__).parent.glob("*.java")
    subprocess.run(["javac", "-cp", jar, "-d", classes, *sources], check=True)
    with subprocess.Popen(
        [*java, "-cp", f"{jar}{os.pathsep}{classes}", "Runner"],
        env=os.environ | {"WEKA_HOME": str(tmp_path_factory.mktemp("weka"))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    ) as runner:

        def run(*words):
            print(*words, sep="\t", file=runner.stdin, flush=True)
            text = ""
            while not text.endswith("\0\n"):
                text += runner.stdout.readline() or pytest.fail("Weka has stopped")
            return text.removesuffix("\0\n")

        yield run
