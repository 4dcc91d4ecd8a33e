"""Cross-validation through the Weka package against `clcentroid evaluate`.

Run tools/fetch-weka first. The package is built and installed into a Weka home of its own.
Java's start-up is the same command with ZeroR, which learns nothing, on Weka's smallest example.
"""

import os
import re
import sys
from functools import partial
from pathlib import Path
from subprocess import check_output
from tempfile import TemporaryDirectory

from tools.benchmark.common import COMMAND, Setup, alternating, print_header, print_row
from tools.benchmark.weka import FOLDER, run_java
from tools.weka.classes import JAVA_PACKAGE, OFFERED, java_name
from tools.weka.package import build_package

ROUNDS = 2
# Small data are the hard case: fixed costs weigh most, and evaluate gains most by batching folds.
DATA = "iris"
FOLDS = {"single": 10, "stepwise": 10, "cooperative": 2, "psbml": 2}


def run(setup: Setup) -> None:
    with TemporaryDirectory() as home:
        environment = {"WEKA_HOME": home, "CLCENTROID_PYTHON": sys.executable}
        if setup.device:
            environment["CLCENTROID_DEVICE"] = setup.device
        build_package(FOLDER / "weka.jar", package := Path(home, "package.zip"), OFFERED)
        manager = "weka.core.WekaPackageManager"
        run_java(manager, "-offline", "-install-package", str(package), **environment)
        print_header(
            *("Data", "Classifier", "Folds", "evaluate, s", "Weka, s", "Java's start-up, s"),
            *("ratio without it", "same summary"),
        )
        for data in setup.only or [DATA]:
            for name, folds in FOLDS.items():
                flags = ["-t", str(setup.path(data)), "-x", str(folds)]
                print_row(data, name, folds, *_compare(name, flags, environment))


def _compare(name: str, flags: list[str], environment: dict[str, str]) -> list[object]:
    command = [*COMMAND, "evaluate", name, *flags]
    weka = partial(run_java, "weka.Run", **environment)
    smallest, reports = str(FOLDER / "examples" / "weather.nominal.arff"), []
    works = [
        lambda: reports.append(check_output(command, env=os.environ | environment, text=True)),
        lambda: reports.append(weka(f"{JAVA_PACKAGE}.{java_name(name)}", *flags)),
        lambda: weka("weka.classifiers.rules.ZeroR", "-t", smallest),
    ]
    ours, wekas, start_up = alternating(works, ROUNDS).min(axis=0)
    same = len(set(map(_summary, reports))) == 1
    return [ours, wekas, start_up, (wekas - start_up) / ours, "yes" if same else "no"]


def _summary(report: str) -> str:
    found = re.search(r"=== Stratified cross-validation ===(.*?)===", report, re.DOTALL)
    if not found:
        raise SystemExit(f"there is no cross-validation in this report:\n{report}")
    return found[1]
