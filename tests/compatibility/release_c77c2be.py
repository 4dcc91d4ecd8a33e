"""What users stored with release c77c2be, and what each thing must still say once it is opened.

Run by that release, `python -m compatibility.release_c77c2be c77c2be.zip` wrote the archive in
saved/. That archive must open for good, so never write it again.
"""

import io
import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import scipy.sparse
from compatibility.release_objects import OPTIONS, TEST, TRAIN
from sklearn.naive_bayes import GaussianNB

import clcentroid
from clcentroid import BaseOption, Capabilities, Classifier, Composite, Instances, Option, create
from clcentroid.sklearn import (
    CooperativeClassifier,
    CooperativeRegressor,
    Estimator,
    PsbmlClassifier,
    SadsClassifier,
)

SMALL = {"max_centroids": 6, "effort": "fast"}

DIABETES = clcentroid.load_example("diabetes")
DIABETES.source = "diabetes.arff"  # and not a path of one machine
NUMBERS, NEW_NUMBERS = DIABETES[::3], DIABETES[1::60]

_WORDS = [["good", "fine", "great", "film"], ["bad", "poor", "dull", "film", "plot"]]
REVIEWS = pd.DataFrame(
    {
        "review": [
            " ".join(_WORDS[i % 2][i // k % (4 + i % 2)] for k in (2, 3, 7)) for i in range(80)
        ],
        "stars": [(i * 7) % 5 + (i % 2 == 0) for i in range(80)],
        "liked": ["yes", "no"] * 40,
    }
)
NEW_REVIEWS = pd.DataFrame({"review": ["great film", "dull new plot", ""], "stars": [4, 1, 3]})


class Means(Classifier):
    """A plugin, which is pickled with all its fields."""

    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True)
    power = Option(2.0, "exponent of the distance", above=0)

    def _fit(self, data):
        points = np.nan_to_num(data.to_numpy()[:, data.predictors])
        self.means = np.array([points[data.classes == c].mean(axis=0) for c in range(3)])

    def _classify(self, data):
        points = np.nan_to_num(data.to_numpy()[:, data.predictors])
        return (np.abs(points[:, None] - self.means) ** self.power).sum(axis=2).argmin(axis=1)


class Around(Composite):
    """A plugin that holds a built-in."""

    capabilities = Means.capabilities
    base = BaseOption("j48", "what to train")

    def _fit(self, data):
        self.inner = self._new_base().build_classifier(data)

    def _distributions(self, data):
        return self.inner.distributions_for_instances(data)


class MeansClassifier(Estimator, classifier=Means): ...


def models():
    def cooperative(data, **options):
        return create("cooperative", **SMALL | options).build_classifier(data)

    yield "classes", cooperative(TRAIN)
    yield "two-classes", cooperative(TRAIN.with_class("sex"))
    yield "number", cooperative(NUMBERS)
    yield "number-poisson", cooperative(NUMBERS, loss="poisson")
    yield "number-monotone", cooperative(NUMBERS, monotone={"bmi": 1, "s3": -1})
    yield "number-monotone-by-position", cooperative(NUMBERS, monotone={2: 1, 6: -1})
    yield "number-monotone-by-list", cooperative(NUMBERS, monotone=[0, 0, 1, 0, 0, 0, -1, 0, 0, 0])
    yield "text", cooperative(Instances.from_frame(REVIEWS, "liked", text=["review"]))
    updated = cooperative(TRAIN[::2])
    updated.update(TRAIN[1::2])
    yield "updated", updated
    for name in sorted(OPTIONS.keys() - {"cooperative"}):
        yield name, create(name, **OPTIONS[name]).build_classifier(TRAIN)


def plugins():
    yield "plugin", Means(power=1).build_classifier(TRAIN)
    yield "plugin-composite", Around(base__laplace=True).build_classifier(TRAIN)
    yield "plugin-base", create("sads", base=Means()).build_classifier(TRAIN)
    yield "wrapped", create("psbml", base=GaussianNB(), grid=2, epochs=1).build_classifier(TRAIN)


def estimators():
    penguins, species = _split(TRAIN)
    penguins["nest"] = np.arange(len(penguins)) // 3
    yield "estimator", CooperativeClassifier(**SMALL).fit(*_split(TRAIN))
    yield "estimator-group", CooperativeClassifier(**SMALL, group="nest").fit(penguins, species)
    yield "estimator-number", CooperativeRegressor(**SMALL).fit(*_split(NUMBERS))
    with_text = CooperativeClassifier(**SMALL, text="review")
    yield "estimator-text", with_text.fit(REVIEWS[["review", "stars"]], REVIEWS["liked"])
    yield "estimator-sads", SadsClassifier(base="naive-bayes").fit(*_split(TRAIN))
    boosted = PsbmlClassifier(base=GaussianNB(), grid=2, epochs=1)
    yield "estimator-wrapped", boosted.fit(*_split(TRAIN))
    yield "estimator-plugin", MeansClassifier().fit(*_split(TRAIN))


def results(trained):
    def evaluation(data, model, keys=None, **settings):
        result = clcentroid.Evaluation(data, **settings)
        result.crossvalidate_model(model, data, 3, **keys or {})
        result.summary()  # so that it holds its scores
        return result

    tree, sexes = create("j48"), TRAIN.with_class("sex")
    yield "evaluation", evaluation(TRAIN, tree, cost_matrix=1 - np.eye(3))
    yield "evaluation-number", evaluation(NUMBERS, create("cooperative", **SMALL))
    yield "evaluation-group", evaluation(TRAIN, tree, {"group": "year"})
    yield "evaluation-threshold", evaluation(sexes, create("naive-bayes"), threshold=0.3)
    yield "comparison", clcentroid.compare(["j48", "naive-bayes"], {"p": TRAIN}, runs=2)
    yield "instances", TEST
    yield "instances-sparse", Instances.from_arrays(scipy.sparse.eye(6).tocsr(), list("ababab"))
    yield "instances-text", Instances.from_frame(REVIEWS[:6], "liked", text=["review"])
    yield "instances-reasons", trained["classes"].reasons(TEST)
    yield "instance", TEST[1]
    yield "profile", trained["classes"].training_profile()
    yield "segments", trained["classes"].segments()
    yield "segments-number", trained["number"].segments()
    yield "description", trained["classes"].export_description()
    yield "description-tree", trained["j48"].export_description()
    yield "history", trained["classes"].history
    yield "history-psbml", trained["psbml"].history


def observed(name, thing):
    """Texts, which must stay as they are, and numbers, which may differ by rounding."""
    rows = NEW_NUMBERS if "number" in name else NEW_REVIEWS if "text" in name else TEST
    if isinstance(thing, Classifier):
        return _of_model(thing, rows)
    if name.startswith("estimator"):
        return _of_estimator(thing, rows if "text" in name else _split(rows)[0])
    if name.startswith("evaluation"):
        table = thing.to_frame("predictions")
        predictions = table.round(8).to_csv(lineterminator="\n")
        return {"summary": thing.summary(), "predictions": predictions}
    if name.startswith("instances"):
        rows = thing.to_frame().to_csv(lineterminator="\n")
        return {"rows": rows, "weights": thing.weights.tolist()}
    if name.startswith("history"):
        return {"stages": [list(map(float, stage)) for stage in thing]}
    if name.startswith("segments"):
        return {"segments": json.dumps(thing.to_dicts())}
    if name.startswith("description"):
        return {"steps": f"{type(thing.scores).__name__} {type(thing.link).__name__}"}
    if name == "profile":
        return {"rows": thing.rows, "values": thing.values.tolist()}
    return {"text": str(thing)}


def _of_model(model, rows):
    answers = {
        "repr": repr(model),
        "show": str(model),
        "measures": list(model.measures().values()),
        "distributions": model.distributions_for_instances(rows).tolist(),
    }
    if model.header.class_attribute.is_numeric:
        answers["intervals"] = model.predict_interval(rows, 0.8).tolist()
    else:
        answers["labels"] = " ".join(model.predict(rows))
    return answers | _of_cooperative(model, rows)


def _of_estimator(estimator, rows):
    if "nest" in estimator.feature_names_in_:
        rows = rows.assign(nest=0)
    answers = {"repr": repr(estimator), "show": str(estimator.model_)}
    if hasattr(estimator, "predict_proba"):
        answers["labels"] = " ".join(estimator.predict(rows))
        answers["probabilities"] = estimator.predict_proba(rows).tolist()
    else:
        answers["numbers"] = estimator.predict(rows).tolist()
        answers["intervals"] = estimator.predict_interval(rows, 0.8).tolist()
    return answers | _of_cooperative(estimator, rows)


def _of_cooperative(model, rows):
    methods = [name for name in ("contributions", "novelty") if hasattr(model, name)]
    return {name: getattr(model, name)(rows).tolist() for name in methods}


def _split(data):
    frame = data.to_frame()
    return frame, frame.pop(data.class_attribute.name)


def write(path):
    trained, expected = dict(models()), {}
    with (
        zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, model in trained.items():
            model.save(file := Path(folder, f"{name}.model"))
            archive.write(file, file.name)
            expected[file.name] = observed(name, clcentroid.load_model(file))
        for name, thing in [*trained.items(), *plugins(), *estimators(), *results(trained)]:
            archive.writestr(f"{name}.pickle", content := pickle.dumps(thing))
            expected[f"{name}.pickle"] = observed(name, pickle.loads(content))
            if name.startswith(("estimator", "instances")):
                joblib.dump(thing, stream := io.BytesIO())
                archive.writestr(f"{name}.joblib", stream.getvalue())
                expected[f"{name}.joblib"] = expected[f"{name}.pickle"]
        store = Path(folder, "runs.sqlite")
        comparison = clcentroid.compare(["j48", "naive-bayes"], {"p": TRAIN}, runs=2, store=store)
        archive.write(store, store.name)
        expected[store.name] = {"table": comparison.to_frame().to_csv(index=False)}
        archive.writestr("expected.json", json.dumps(expected))


if __name__ == "__main__":
    from compatibility import release_c77c2be  # so that the pickles name the plugins by this module

    release_c77c2be.write(sys.argv[1])
