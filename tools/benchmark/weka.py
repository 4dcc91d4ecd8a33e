"""Running the Weka that tools/fetch-weka provides."""

import os
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "build" / "weka"
_JAVA = [
    "java",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "-Dweka.packageManager.offline=true",
    "-Duser.language=en",
    *("-cp", str(FOLDER / "weka.jar")),
]


def run_java(*words: str, expected: str = "", **environment: str) -> str:
    """What a main class of Weka's prints. It exits with 0 on errors too."""
    environment = os.environ | {"WEKA_HOME": str(FOLDER / "home")} | environment
    done = subprocess.run([*_JAVA, *words], env=environment, capture_output=True, text=True)
    if done.returncode or not done.stdout.strip() or expected not in done.stdout:
        raise SystemExit(done.stderr)
    return done.stdout


def run_weka(classifier: str, *words: str) -> str:
    return run_java(f"weka.classifiers.{classifier}", *words, expected="===")
