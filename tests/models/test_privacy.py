"""A model keeps only the labels that it uses, and describes nothing from a few rows."""

import json
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import clcentroid
from clcentroid import report


def people(count=400, seed=0):
    random = np.random.default_rng(seed)
    towns = random.choice(["Graz", "Linz", "Wien"], count).astype(object)
    towns[::10] = [f"secret{seed}x{i}" for i in range(len(towns[::10]))]
    table = pd.DataFrame({
        "email": [f"secret{seed}x{i}@example.org" for i in range(count)],
        "town": towns,
        "salary": random.lognormal(10, 0.5, count).round(2),
        "height": random.normal(170, 9, count),
    })  # fmt: skip
    table.loc[5::10, "town"] = None
    is_remote = table.town.str.startswith("secret", na=False)
    table["left"] = np.where(is_remote | (table.salary > 30_000), "y", "n")
    return table


def fast(data):
    return clcentroid.create("cooperative", effort="fast").build_classifier(data)


def stored_text(model, folder):
    model.save(folder / "m.model")
    return zipfile.ZipFile(folder / "m.model").read("model.json").decode()


@pytest.mark.parametrize("copies", [1, 2])
def test_no_label_of_a_single_row_is_anywhere(tmp_path, copies):
    model = fast(pd.concat([people()] * copies))
    texts = [stored_text(model, tmp_path), str(model), report.html(model), str(pickle.dumps(model))]
    texts.append(json.dumps(model.segments().to_dicts()))
    for name in ("m.c", "m.sql", "m.onnx"):
        model.export(tmp_path / name)
        texts.append(str((tmp_path / name).read_bytes()))
    assert [re.findall(r"secret\d", text) for text in texts] == [[]] * len(texts)
    assert model.header.attribute_by_name("town").values == ("Graz", "Linz", "Wien", "(other)")


def test_a_new_rare_label_is_taken_as_those_of_training_were_and_not_as_missing(tmp_path, caplog):
    fast(people()).save(tmp_path / "m.model")
    model, later = clcentroid.load_model(tmp_path / "m.model"), people(seed=1)
    caplog.clear()
    predicted = model.predict(later)
    assert not caplog.messages
    assert (predicted[::10] == "y").all()
    assert np.mean(predicted[5::10] == later.left[5::10]) > 0.9
    assert [model.predict_one(row) for row in later[:30].to_dict("records")] == [*predicted[:30]]
    assert model.training_profile().of("town").missing == pytest.approx(0.1)
    model.predict(later.assign(town="Salzburg"))
    assert "'town' has unknown labels in 100% of rows, against 10% in training" in caplog.text


def test_a_numeric_model_and_an_update_keep_no_such_label(tmp_path):
    def numbers(seed):
        table = people(seed=seed)
        return table.assign(left=(table.left == "y") + table.height / 100)

    model = fast(numbers(0))
    assert "secret" not in stored_text(model, tmp_path)
    model.update(numbers(1).replace({"town": {"Linz": "Steyr"}}))
    text = stored_text(model, tmp_path)
    assert "secret" not in text
    assert "Steyr" in text
    assert np.corrcoef(model.predict(numbers(2)), numbers(2).left)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("name", "options"),
    [("j48", {}), ("sads", {"base": "naive-bayes"}), ("psbml", {"base": "j48", "epochs": 2})],
)
def test_a_tree_keeps_no_labels_of_attributes_that_it_does_not_test(tmp_path, name, options):
    table = people().assign(left=lambda t: np.where(t.salary > 30_000, "y", "n"))
    model = clcentroid.create(name, **options).build_classifier(table)
    assert "secret" not in stored_text(model, tmp_path)
    assert np.mean(clcentroid.load_model(tmp_path / "m.model").predict(table) == table.left) > 0.98


@pytest.mark.parametrize("name", ["single", "svm", "cooperative"])
def test_labels_of_rows_that_were_not_trained_on_are_not_kept(tmp_path, name):
    table = people().drop(columns="email")
    data = clcentroid.Instances.from_frame(table)
    model = clcentroid.create(name).build_classifier(data[np.arange(len(data)) % 10 > 0])
    assert "secret" not in stored_text(model, tmp_path)
    assert (clcentroid.load_model(tmp_path / "m.model").predict(data) == model.predict(data)).all()


@pytest.mark.parametrize(("name", "has_fillers"), [("cooperative", True), ("j48", False)])
def test_the_vocabulary_has_no_word_of_a_single_row_or_its_copies(tmp_path, name, has_fillers):
    moods = ["good", "bad"] * 60
    notes = [f"{mood} secret{i} secret{i} filler" for i, mood in enumerate(moods)]
    table = pd.concat([pd.DataFrame({"note": notes, "mood": moods})] * 2)
    model = clcentroid.create(name).build_classifier(
        clcentroid.Instances.from_frame(table, text="note")
    )
    text = stored_text(model, tmp_path)
    assert ("secret" in text, "filler" in text) == (False, has_fillers)
    assert (model.predict(table) == table.mood).all()


def test_the_prototype_of_a_single_row_is_not_that_row():
    table = people().drop(columns=["email", "town"])
    table.loc[17, "left"] = "fraud"
    prototypes = fast(table).prototypes().to_frame()
    own = prototypes[prototypes.left == "fraud"]
    assert len(own)
    assert not np.isin(own[["salary", "height"]], table[["salary", "height"]]).any()


def test_a_small_segment_shows_nobodys_number_but_all_rows_are_told_exactly():
    data = clcentroid.load_example("diabetes")
    data = data.with_columns(
        data.attributes,
        [*data.columns[:-1], data.classes + np.random.default_rng(0).random(len(data))],
        -1,
    )
    data = data[:40]  # among a dozen prototypes, some then have few rows
    model = clcentroid.create("cooperative", effort="best", epochs=5).build_classifier(data)
    prototypes = model.prototypes()
    small = prototypes[prototypes.weights < 5]
    assert len(small)
    assert not np.isin(small.classes, data.classes).any()
    assert model.segments().moments() == pytest.approx((data.classes.mean(), data.classes.std()))


def test_no_cluster_that_tells_novelty_is_a_few_outliers(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_cauchy((600, 6))).assign(y=["a", "b"] * 300)
    masses = fast(table)._get_state().arrays["novelty masses"]
    assert len(masses) > 5
    assert masses.min() >= 2 * 5  # half of the rows stand for all
