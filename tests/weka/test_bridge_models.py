"""The bridge's memory of models, which needs no Weka."""

import pytest

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.weka_bridge import service
from clcentroid.weka_bridge.service import Models, UnknownModelError


@pytest.fixture
def trained(iris):
    return [clcentroid.create("naive-bayes", seed=i).build_classifier(iris) for i in range(3)]


def test_the_model_unused_for_longest_is_forgotten(trained, monkeypatch):
    monkeypatch.setattr(service, "_MOST_MODELS", 2)
    memory = Models()
    (first, _), (second, second_file) = map(memory.add, trained[:2])
    memory.get(first)
    memory.add(trained[2])
    assert memory.get(first) is trained[0]
    with pytest.raises(UnknownModelError):
        memory.get(second)
    memory.load(second_file)
    assert memory.get(second).seed == 1


def test_a_model_above_the_size_limit_is_kept_alone(trained, monkeypatch):
    monkeypatch.setattr(service, "_MOST_FILE_BYTES", 1)
    memory = Models()
    (first, _), (second, _) = map(memory.add, trained[:2])
    assert memory.get(second) is trained[1]
    with pytest.raises(UnknownModelError):
        memory.get(first)


def test_a_damaged_file_is_refused(trained):
    _, file = Models().add(trained[0])
    with pytest.raises(ClcentroidError, match="damaged"):
        Models().load(file[:100])
