"""The files in tests/models/saved must open for good. Add to them, but never rewrite one."""

import numpy as np
import pytest
from helpers import ROOT

import clcentroid
from clcentroid.core.catalogue import known_names

FILES = sorted((ROOT / "tests/models/saved").glob("*.model"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_predicts_as_it_did(path, penguins):
    shares = clcentroid.load_model(path).distributions_for_instances(penguins[3::40])
    np.testing.assert_allclose(shares, np.loadtxt(path.with_suffix(".txt"), ndmin=2), atol=1e-8)


@pytest.mark.parametrize("name", sorted(known_names()))
def test_every_built_in_has_one_of_its_newest_state_version(name):
    version = clcentroid.create(name).state_version
    assert f"{name}-v{version}" in {path.stem for path in FILES}, "run tools.save_test_models"
