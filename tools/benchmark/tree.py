"""The whole command `evaluate j48 -no-cv` against Weka's. Run tools/fetch-weka first."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tools.benchmark.common import Setup, print_header, print_row, seconds

JAR = Path(__file__).parents[2] / "build" / "weka" / "weka.jar"
ROUNDS = 5


def run(setup: Setup) -> None:
    print_header("Data", "clcentroid, s", "Weka, s", "ratio")
    ours = [sys.executable, "-m", "clcentroid", "evaluate", "j48"]
    weka = [
        "java",
        "-Dweka.packageManager.offline=true",
        "-cp",
        str(JAR),
        "weka.classifiers.trees.J48",
    ]
    with tempfile.TemporaryDirectory() as home:
        for name in setup.chosen(["letter", "magic", "adult"]):
            flags = ["-t", str(setup.path(name)), "-no-cv"]
            times = [
                [_timed([*start, *flags], home) for start in (ours, weka)] for _ in range(ROUNDS)
            ]
            our_time, weka_time = np.median(times, axis=0)
            print_row(name, our_time, weka_time, our_time / weka_time)


def _timed(command: list[str], home: str) -> float:
    def work() -> None:
        done = subprocess.run(
            command, env=os.environ | {"WEKA_HOME": home}, capture_output=True, check=True
        )
        if b"Confusion Matrix" not in done.stdout:  # Weka exits with 0 on errors too
            raise SystemExit(done.stderr.decode())

    return seconds(work)
