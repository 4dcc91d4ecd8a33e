"""Cross-validation through the Weka package against `clcentroid evaluate`.

Run tools/fetch-weka first. The package is built and installed into a Weka home of its own.
Java's start-up is the same command with ZeroR, which learns nothing, on Weka's smallest example.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.weka import FOLDER
from tools.weka.classes import JAVA_PACKAGE, OFFERED, java_name
from tools.weka.package import build_package

ROUNDS = 2
# Small data are the hard case: fixed costs weigh most, and evaluate gains most by batching folds.
DATA = "iris"
FOLDS = {"single": 10, "stepwise": 10, "cooperative": 2, "psbml": 2}

_JAVA = [
    "java",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "-Dweka.packageManager.offline=true",
    "-Duser.language=en",
    *("-cp", str(FOLDER / "weka.jar")),
]


def run(setup: Setup) -> None:
    with TemporaryDirectory() as home:
        environment = os.environ | {"WEKA_HOME": home, "CLCENTROID_PYTHON": sys.executable}
        if setup.device:
            environment["CLCENTROID_DEVICE"] = setup.device
        _install(Path(home, "package.zip"), environment)
        print_header(
            *("Data", "Classifier", "Folds", "evaluate, s", "Weka, s", "Java's start-up, s"),
            *("ratio without it", "same summary"),
        )
        for data in setup.only or [DATA]:
            for name, folds in FOLDS.items():
                flags = ["-t", str(setup.path(data)), "-x", str(folds)]
                print_row(data, name, folds, *_compare(name, flags, environment))


def _install(package: Path, environment: dict[str, str]) -> None:
    build_package(FOLDER / "weka.jar", package, OFFERED)
    manager = [*_JAVA, "weka.core.WekaPackageManager", "-offline"]
    _timed([*manager, "-install-package", str(package)], environment)


def _compare(name: str, flags: list[str], environment: dict[str, str]) -> list[object]:
    weka, smallest = [*_JAVA, "weka.Run"], FOLDER / "examples" / "weather.nominal.arff"
    commands = [
        [sys.executable, "-m", "clcentroid", "evaluate", name, *flags],
        [*weka, f"{JAVA_PACKAGE}.{java_name(name)}", *flags],
        [*weka, "weka.classifiers.rules.ZeroR", "-t", str(smallest)],
    ]
    rounds = [[_timed(command, environment) for command in commands] for _ in range(ROUNDS)]
    ours, wekas, start_up = np.min([[seconds for seconds, _ in row] for row in rounds], axis=0)
    same = all(_summary(row[0][1]) == _summary(row[1][1]) for row in rounds)
    return [ours, wekas, start_up, (wekas - start_up) / ours, "yes" if same else "no"]


def _timed(command: list[str], environment: dict[str, str]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode or not done.stdout.strip():  # Weka exits with 0 on errors too
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, done.stdout


def _summary(report: str) -> str:
    found = re.search(r"=== Stratified cross-validation ===(.*?)===", report, re.DOTALL)
    if not found:
        raise SystemExit(f"there is no cross-validation in this report:\n{report}")
    return found[1]
