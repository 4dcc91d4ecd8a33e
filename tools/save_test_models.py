"""Saves a classifier's models, and their answers, for tests/core.

Run `python -m tools.save_test_models NAME` in the checkout's root after raising a state version.
It writes only the files of the newest version, which must stay as they are once it is released.
"""

import sys
from pathlib import Path

import numpy as np

import clcentroid

FOLDER = Path("tests/models/saved")


def save(name: str) -> None:
    penguins, model = clcentroid.load_example("penguins"), clcentroid.create(name)
    tables = {"": penguins}
    if model.capabilities.numeric_class:
        tables["-numeric"] = penguins.with_class("body_mass_g")
    for suffix, data in tables.items():
        stem = FOLDER / f"{name}-v{model.state_version}{suffix}"
        model.build_classifier(data).save(f"{stem}.model")
        np.savetxt(f"{stem}.txt", model.distributions_for_instances(penguins[3::40]), "%.10f")


if __name__ == "__main__":
    save(sys.argv[1])
