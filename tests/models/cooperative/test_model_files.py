"""The release's models answer as they did, and a damaged file never causes a crash."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from compatibility.release_texts import assert_says_the_same
from helpers import ROOT, accuracy, file_bytes, written
from models.cooperative.common import assert_usable, trained
from models.cooperative.release_models import observed

import clcentroid
from clcentroid import ClcentroidError

with zipfile.ZipFile(Path(__file__).with_name("saved") / "version1.zip") as _archive:
    FILES = {name: _archive.read(name) for name in _archive.namelist()}
EXPECTED = json.loads(FILES["expected.json"])


@pytest.fixture
def rows():
    return clcentroid.load(written(FILES["rows.arff"]))


def opened(name, kind):
    content = FILES[f"{name}.{kind}"]
    return (
        pickle.loads(content) if kind == "pickle" else clcentroid.load_model(written(content, "m"))
    )


@pytest.mark.parametrize("kind", ["model", "pickle"])
@pytest.mark.parametrize("name", EXPECTED)
def test_the_release_s_models_predict_explain_and_show_as_they_did(name, kind, rows):
    model = opened(name, kind)
    copies = [pickle.loads(pickle.dumps(model)), clcentroid.load_model(written(file_bytes(model)))]
    for one in (model, *copies):
        texts, numbers = observed(one, rows)
        assert texts[1:] == EXPECTED[name][0][1:]
        assert_says_the_same(texts[0], EXPECTED[name][0][0])
        for key, expected in EXPECTED[name][1].items():
            np.testing.assert_allclose(numbers[key], expected, atol=1e-6, err_msg=key)


def test_a_model_of_the_release_can_be_trained_again(iris):
    model = opened("full", "model").build_classifier(iris)
    assert_usable(model, iris)
    assert accuracy(model, iris) > 0.9


def test_a_model_whose_file_holds_no_history(iris):
    trained(iris, effort="fast").save("m.model")
    document, arrays = parts("m.model")
    del document["model"]["values"]["history"]
    assert loaded(document, arrays).history == []


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json")), archive.read("arrays.bin")


def loaded(document, arrays):
    with zipfile.ZipFile("m.model", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)
    return clcentroid.load_model("m.model")


def damaged_versions(path):
    """Each lacks a value or an array, or has one array shortened or one of its numbers changed."""
    document, arrays = parts(path)
    for group in ("values", "arrays"):
        for name in document["model"][group]:
            lacking = parts(path)[0]
            del lacking["model"][group][name]
            yield lacking, arrays
    for name, entry in document["model"]["arrays"].items():
        for axis, length in enumerate(entry["shape"]):
            for shorter in {0, max(length - 1, 0)}:
                cut = parts(path)[0]
                cut["model"]["arrays"][name]["shape"][axis] = shorter
                yield cut, arrays
        count, is_float = int(np.prod(entry["shape"])), "f" in entry["type"]
        for place in {*range(min(count, 3)), *range(count)[-3:]}:
            for value in (-5, 0, 1000) if is_float else (0, 1, 2, 7, 1000):
                number = np.array(value).astype(entry["type"]).tobytes()
                start = entry["offset"] + place * len(number)
                yield document, arrays[:start] + number + arrays[start + len(number) :]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["v1", "v2", "v2-numeric", "v3", "v3-numeric"])
def test_a_file_is_refused_or_else_gives_sound_answers(version, penguins):
    path = ROOT / f"tests/models/saved/cooperative-{version}.model"
    rows, refusals = penguins[3::40], []
    for document, arrays in damaged_versions(path):
        try:
            model = loaded(document, arrays)
        except ClcentroidError as error:
            refusals.append(str(error))
            continue
        assert np.isfinite(model.distributions_for_instances(rows)).all()
        assert len(model.explain(rows)) == len(rows)
        assert "Relevance" in str(model)
        if "novelty axes" in document["model"]["arrays"] and model.training_profile():
            assert np.isfinite(model.novelty(rows)).all()
        if model.header.class_attribute.is_numeric:
            assert np.isfinite(model.predict_interval(rows)).all()
    assert len(refusals) > 50
    assert all("is a damaged model file" in message for message in refusals)
