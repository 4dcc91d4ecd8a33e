import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, TINY, Majority, file_bytes

import clcentroid
from clcentroid import BaseOption, Classifier, ClcentroidError, Composite, State


class Wrapper(Composite):
    capabilities = Majority.capabilities
    base = BaseOption("single", "the wrapped classifier")

    def _fit(self, data):
        self.inner = self._new_base(seed=self.seed).build_classifier(data)

    def _distributions(self, data):
        return self.inner.distributions_for_instances(data)

    def _get_state(self):
        return State(children={"inner": self.inner})

    def _set_state(self, state):
        self.inner = state.children["inner"]


@pytest.fixture
def saved(penguins):
    model = clcentroid.create("stepwise", **TINY).build_classifier(penguins)
    model.save("m.model")
    return model


def edit(change):
    with zipfile.ZipFile("m.model") as archive:
        document, arrays = json.loads(archive.read("model.json")), archive.read("arrays.bin")
    change(document)
    with zipfile.ZipFile("m.model", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)


def test_round_trip(saved, penguins):
    again = clcentroid.load_model("m.model")
    assert (again.options, str(again)) == (saved.options, str(saved))
    assert (
        again.distributions_for_instances(penguins) == saved.distributions_for_instances(penguins)
    ).all()
    assert file_bytes(again) == Path("m.model").read_bytes()


def test_nested_models_and_options(iris):
    clcentroid.register("wrapper", Wrapper)
    model = clcentroid.create("wrapper", base="wrapper", base__base__particles=9).build_classifier(
        iris
    )
    model.save("m.model")
    again = clcentroid.load_model("m.model")
    assert again.base.base.particles == again.inner.inner.particles == 9
    assert (again.predict(iris) == model.predict(iris)).all()


def test_no_damage_goes_unnoticed(saved):
    whole = Path("m.model").read_bytes()
    cut = [whole[:length] for length in range(0, len(whole), 37)]
    flipped = [
        whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(0, len(whole), 3)
    ]
    refused = 0
    for content in cut + flipped:
        Path("m.model").write_bytes(content)
        try:
            again = clcentroid.load_model("m.model")
        except ClcentroidError:
            refused += 1
        else:  # the byte was one that nothing reads, such as a date
            assert file_bytes(again) == whole
    assert refused > 0.8 * len(cut + flipped)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=4), "format version 4; upgrade clcentroid"),
        (lambda d: d.update(format="other"), "not a clcentroid model"),
        (lambda d: d["model"].update(state_version=2), "saved by a newer stepwise"),
        (lambda d: d["model"].update(name="os.system"), "needs the classifier 'os.system'"),
        (lambda d: d["model"]["arrays"]["centroids"].update(type="|O"), "damaged"),
        (lambda d: d["model"]["arrays"]["centroids"].update(shape=[10**9, 9]), "damaged"),
        (lambda d: d["model"]["arrays"]["centroids"].update(shape=[3, 1]), "damaged"),
        (lambda d: d.pop("headers"), "damaged"),
    ],
)
def test_files_that_cannot_be_used(saved, change, message):
    edit(change)
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.load_model("m.model")


@pytest.mark.parametrize(
    ("get_state", "message"),
    [
        (Classifier._get_state, "gives no state"),
        (lambda self: State({"x": object()}), "not JSON"),
        (lambda self: State(arrays={"x": np.array([None])}), "must hold numbers"),
    ],
)
def test_a_failed_save_keeps_the_old_file(saved, iris, get_state, message):
    before = Path("m.model").read_bytes()
    clcentroid.register("odd", type("Odd", (Majority,), {"_get_state": get_state}))
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.create("odd").build_classifier(iris).save("m.model")
    assert Path("m.model").read_bytes() == before


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/models/saved").glob("*.model")), ids=lambda p: p.stem
)
def test_every_array_is_checked_for_its_shape_and_its_indices(path):
    with zipfile.ZipFile(path) as archive:
        text, arrays = archive.read("model.json"), archive.read("arrays.bin")

    def refuses(document, content):
        with zipfile.ZipFile("m.model", "w") as archive:
            archive.writestr("model.json", json.dumps(document))
            archive.writestr("arrays.bin", content)
        with pytest.raises(ClcentroidError, match="damaged"):
            clcentroid.load_model("m.model")

    for name, entry in json.loads(text)["model"]["arrays"].items():
        document, start = json.loads(text), entry["offset"]
        document["model"]["arrays"][name]["shape"].append(1)
        refuses(document, arrays)
        if np.prod(entry["shape"]):
            wrong = np.array(np.inf if "f" in entry["type"] else -2, entry["type"]).tobytes()
            refuses(json.loads(text), arrays[:start] + wrong + arrays[start + len(wrong) :])


def test_text_that_cannot_be_printed_is_refused(saved):
    edit(lambda document: document["headers"][0]["attributes"][0].update(name="\ud800"))
    with pytest.raises(ClcentroidError, match="not valid Unicode"):
        clcentroid.load_model("m.model")


def test_the_size_limit_holds_for_saving_and_loading(saved, monkeypatch):
    monkeypatch.setattr("clcentroid.core.model_file.MOST_ARRAY_BYTES", 10)
    for attempt in (saved.save, clcentroid.load_model):
        with pytest.raises(ClcentroidError, match="MiB of numbers; a model file's limit"):
            attempt("m.model")
