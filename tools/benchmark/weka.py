"""Running the Weka that tools/fetch-weka provides."""

import os
import subprocess
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "build" / "weka"


def run_weka(classifier: str, *words: str) -> str:
    java = ["java", "-Dweka.packageManager.offline=true", "-cp", str(FOLDER / "weka.jar")]
    done = subprocess.run(
        [*java, f"weka.classifiers.{classifier}", *words],
        env=os.environ | {"WEKA_HOME": str(FOLDER / "home")},
        capture_output=True,
        text=True,
        check=False,
    )
    if "===" not in done.stdout:  # Weka exits with 0 on errors too
        raise SystemExit(done.stderr)
    return done.stdout
