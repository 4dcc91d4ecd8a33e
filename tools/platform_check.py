"""Does this platform give the answers of another? `make FOLDER` there, `compare FOLDER` here."""

import argparse
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np

import clcentroid

_OPTIONS = {"stepwise": ["--iterations", "20"], "cooperative": []}


def command(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "clcentroid", *map(str, words)], check=True)


def make(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    clcentroid.save(clcentroid.load_example("penguins"), data := folder / "penguins.arff")
    for name, options in _OPTIONS.items():
        command("train", name, "-t", data, "-d", model := folder / f"{name}.model", *options)
        command("predict", "-l", model, "-T", data, "--output", folder / f"{name}.csv")
        np.save(folder / f"{name}.npy", probabilities(model))


def probabilities(model: Path) -> np.ndarray:
    data = clcentroid.load_example("penguins")
    return clcentroid.load_model(model).distributions_for_instances(data)


def compare(theirs: Path) -> None:
    """A stored model must agree to rounding. A new one may differ as that of another seed would."""
    make(ours := Path("here"))
    classes = clcentroid.load_example("penguins").classes
    for name in _OPTIONS:
        expected, trained = (np.load(folder / f"{name}.npy") for folder in (theirs, ours))
        opened = np.abs(probabilities(theirs / f"{name}.model") - expected).max()
        accuracy = np.mean(trained.argmax(axis=1) == classes)
        print(
            f"{name} on {platform.system()} {platform.machine()}: their model is off by "
            f"{opened:.1g}; ours by {np.abs(trained - expected).max():.1g}, at {accuracy:.1%}"
        )
        if not (opened < 1e-9 and accuracy > 0.95):
            sys.exit(f"{name} fails")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["make", "compare"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    {"make": make, "compare": compare}[given.action](given.folder)
