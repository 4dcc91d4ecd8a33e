"""The profile agrees with the rows, however they are stored, weighted or cut into parts."""

import numpy as np
import pytest
from helpers import ROOT
from scipy.sparse import random_array

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.data.table.sparse import made_dense
from clcentroid.inspection.profile import merged, profile_of

LEVELS = np.linspace(0, 1, 41)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    columns = {
        Attribute("skewed"): random.lognormal(size=5000),
        Attribute("often 0"): random.normal(size=5000) * (random.random(5000) < 0.3),
        Attribute("gaps"): np.where(random.random(5000) < 0.2, np.nan, random.random(5000)),
        Attribute("empty"): np.full(5000, np.nan),
        Attribute("vast"): random.choice([-1.7e308, 1.7e308], 5000) * random.random(5000),
        Attribute("kind", "nominal", ("a", "unused", "c")): random.choice([-1, 0, 2], 5000),
    }
    return Instances(list(columns), list(columns.values()), weights=random.integers(0, 4, 5000))


@pytest.mark.parametrize("parts", [1, 10])
def test_it_agrees_with_the_rows(table, parts):
    by_size = np.array_split(table.values("skewed").argsort(), parts)
    profile = merged([profile_of(table[rows]) for rows in by_size])
    assert (profile.weight, profile.rows) == (
        pytest.approx(table.weights.sum()),
        np.count_nonzero(table.weights),
    )
    for name in ("skewed", "often 0", "gaps", "vast"):
        own, values = profile.of(name), table.values(name).repeat(table.weights.astype(int))
        known = np.sort(values[~np.isnan(values)])
        assert own.missing == pytest.approx(np.isnan(values).mean(), abs=1e-6)
        assert own.quantiles([0, 1]).tolist() == [known[0], known[-1]]
        less, most = (
            np.searchsorted(known, own.quantiles(LEVELS), side) / len(known)
            for side in ("left", "right")
        )
        assert ((less - 0.02 <= LEVELS) & (most + 0.02 >= LEVELS)).all()
        np.testing.assert_allclose(own.ranks(own.quantiles(LEVELS)), (less + most) / 2, atol=0.02)
    totals = np.bincount(table.classes + 1, table.weights)
    np.testing.assert_allclose(profile.of("kind").label_shares(), totals[1:] / totals[1:].sum())
    assert profile.of("empty").missing == 1
    assert np.isnan(profile.of("empty").quantiles(0.5))


def test_further_rows_may_bring_labels():
    old = Instances([Attribute("kind", "nominal", ("b", "c"))], [[0, 0, 1]])
    new = Instances([Attribute("kind", "nominal", ("a", "c", "b"))], [[0]], weights=[2])
    shares = merged([profile_of(old), profile_of(new)]).of("kind").label_shares()
    np.testing.assert_allclose(shares, [0.4, 0.2, 0.4], atol=1e-6)


@pytest.mark.parametrize(("width", "density"), [(30, 0.1), (2100, 0.005)])
def test_a_sparse_table_has_the_profile_of_its_dense_form(width, density):
    matrix = random_array((200, width), density=density, rng=np.random.default_rng(0)).tocsr()
    matrix.data -= 0.5
    matrix.data[::17] = np.nan
    data = Instances.from_arrays(matrix, np.arange(200) % 2)
    sparse, dense = profile_of(data), profile_of(made_dense(data))
    for field in ("sizes", "values", "at", "between", "missing"):
        np.testing.assert_array_equal(getattr(sparse, field), getattr(dense, field))


def test_a_model_s_file_holds_it(penguins):
    saved = ROOT / "tests/models/saved"
    profile = clcentroid.load_model(saved / "cooperative-v2.model").training_profile()
    masses = penguins.values("body_mass_g")
    expected = [np.nanmin(masses), np.nanmedian(masses), np.nanmax(masses)]
    assert profile.of("body_mass_g").quantiles([0, 0.5, 1]).tolist() == expected
    assert clcentroid.load_model(saved / "cooperative-v1.model").training_profile() is None
