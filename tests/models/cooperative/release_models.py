"""Models of state version 1, and all that they must still say once they are opened.

Run by release 2a4a8bf, `python release_models.py version1.zip` wrote the archive in saved/. That
archive must open for good, so never write it again.
"""

import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import clcentroid
from clcentroid import Attribute, Instances


def observed(model, rows):
    """Texts, which must stay as they are, and numbers, which may differ by rounding."""
    prototypes, reasons = model.prototypes(), model.explain(rows)
    texts = [str(model), repr(model.measures()), repr(model.history), *model.relevance()]
    texts += [*model.predict(rows), *reasons.attribute_names()]
    numbers = {
        "distributions": model.distributions_for_instances(rows),
        "explanation": reasons.to_numpy(),
        "prototypes": prototypes.to_numpy(),
        "weights": prototypes.weights,
        "relevance": list(model.relevance().values()),
    }
    return texts, {name: np.asarray(array).tolist() for name, array in numbers.items()}


def _table():
    """With gaps, weights, a constant, many labels, and a label and a class that never occur."""
    random, count = np.random.default_rng(0), 900
    amount, slope = random.lognormal(size=(2, count)).round(3)
    colour, town = random.integers(-1, 3, count), random.integers(0, 150, count)
    signal = np.abs(np.log(amount)) + (colour == 1) + town % 2 + random.normal(0, 0.3, count)
    columns = {
        Attribute("amount"): amount,
        Attribute("class", "nominal", "abcd"): np.array([0, 2, 3])[np.digitize(signal, [1, 2])],
        Attribute("constant"): np.ones(count),
        Attribute("gappy"): np.where(random.random(count) < signal / 4, np.nan, slope),
        Attribute("colour", "nominal", ["red", "green", "blue", "grey"]): colour,
        Attribute("town", "nominal", [f"t{number}" for number in range(160)]): town,
    }
    weights = random.integers(1, 6, count) / 2
    return Instances([*columns], [*columns.values()], weights=weights, class_index=1)


def _models(data):
    costs = "[0 1 1 1; 1 0 1 1; 4 1 0 1; 9 1 1 0]"
    for name, rows, options in [
        ("full", data, {"max_centroids": 12}),
        ("scaling", data, {"max_centroids": 6, "map": "scaling", "cost_matrix": costs}),
        ("tiny", data[:9], {"map": "none"}),
        ("one-class", data[data.classes == 2], {}),
        ("constant", data.select([1, 2]), {"objective": "macro-f1"}),
    ]:
        yield name, clcentroid.create("cooperative", **options).build_classifier(rows)


def _write(path):
    data, expected = _table(), {}
    columns = [column[-30:].copy() for column in data.columns]
    for index, odd in {0: [np.nan, -1e300, 1e300], 2: [np.nan, 5], 4: [3], 5: [159, -1]}.items():
        columns[index][: len(odd)] = odd
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            clcentroid.save(Instances(data.attributes, columns), folder / "rows.arff")
            rows = clcentroid.load(folder / "rows.arff")
            for name, model in _models(data[:-30]):
                model.save(folder / f"{name}.model")
                expected[name] = observed(clcentroid.load_model(folder / f"{name}.model"), rows)
                archive.writestr(f"{name}.pickle", pickle.dumps(model))
            for file in sorted(folder.iterdir()):
                archive.writestr(file.name, file.read_bytes())
        archive.writestr("expected.json", json.dumps(expected))


if __name__ == "__main__":
    _write(sys.argv[1])
