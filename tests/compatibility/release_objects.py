"""What users pickle, and what each object must still say once it is opened.

Run by release 2a4a8bf, `python release_objects.py pickles.zip` wrote the archive in
saved/. That archive must open for good, so never write it again.
"""

import io
import json
import pickle
import sys
import zipfile

import joblib
import numpy as np
from sklearn.naive_bayes import GaussianNB

import clcentroid
import clcentroid.sklearn

PENGUINS = clcentroid.load_example("penguins")
PENGUINS.source = "penguins.arff"  # and not a path of one machine
TRAIN, TEST = PENGUINS[::3], PENGUINS[3::40]

_SWARM = {"particles": 20, "iterations": 10}
OPTIONS = {
    "cooperative": {"max_centroids": 6, "epochs": 2, "swarm_iterations": 2},
    "single": _SWARM,
    "stepwise": _SWARM | {"overstep": 2},
    "j48": {"confidence": 0.1, "laplace": True},
    "sads": {"base": "naive-bayes", "laplace": True},
    "mads": {"base": "svm", "min_subset": 20, "binary_splits": True},
    "naive-bayes": {},
    "svm": {"complexity": 2.0},
    "psbml": {"base": "j48", "grid": 2, "epochs": 2},
}
_ESTIMATORS = [name for name in clcentroid.sklearn.__all__ if name.endswith("Classifier")]


def classifiers():
    models = {name: clcentroid.create(name, **options) for name, options in OPTIONS.items()}
    models["discretized"] = clcentroid.create("naive-bayes", discretize=True, progress=True)
    models["sads-cooperative"] = clcentroid.create("sads", base=models["cooperative"])
    models["psbml-sads"] = clcentroid.create("psbml", base=models["sads"], grid=2, epochs=1)
    models["psbml-wrapped"] = clcentroid.create("psbml", base=GaussianNB(), grid=2, epochs=1)
    for name, model in models.items():
        yield f"untrained-{name}", model
        yield f"trained-{name}", model.make_copy().build_classifier(TRAIN)


def estimators():
    for name in _ESTIMATORS:
        kind = getattr(clcentroid.sklearn, name)
        estimator = kind(**OPTIONS[kind._classifier().name])
        yield name, estimator.fit(_numbers(TRAIN), TRAIN.classes)


def results():
    evaluation = clcentroid.Evaluation(TRAIN, cost_matrix=1 - np.eye(3))
    evaluation.crossvalidate_model(clcentroid.create("j48"), TRAIN, 3)
    evaluation.summary()  # so that it holds its scores
    yield "evaluation", evaluation
    yield "comparison", clcentroid.compare(["j48", "naive-bayes"], {"p": TRAIN}, runs=2)
    yield "instances", TEST
    yield "instance", TEST[1]
    yield "attribute", TEST.class_attribute
    yield "capabilities", clcentroid.Capabilities(numeric=True)


def observed(name, thing):
    """Texts, which must stay as they are, and numbers, which may differ by rounding."""
    if name.startswith("untrained"):
        return [repr(thing), str(thing), repr(thing.run), repr(thing.options)], []
    if name.startswith("trained"):
        texts = [repr(thing), str(thing), repr(thing.run), repr(thing.measures())]
        texts.append(repr(getattr(thing, "history", None)))
        return texts, thing.distributions_for_instances(TEST).tolist()
    if name.endswith("Classifier"):
        texts = [repr(thing.get_params()), str(thing.model_), thing.model_.name]
        return texts, thing.predict_proba(_numbers(TEST)).tolist()
    if name == "evaluation":
        return [thing.summary(), thing.class_details()], thing.predictions.distributions.tolist()
    if name == "instances":
        return [repr(thing), *map(repr, thing)], thing.weights.tolist()
    return [str(thing)], []


def _numbers(data):
    return data.to_numpy()[:, data.predictors]


def _write(path):
    expected = {}
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, thing in [*classifiers(), *estimators(), *results()]:
            expected[name] = observed(name, thing)
            archive.writestr(f"{name}.pickle", pickle.dumps(thing))
            if name in _ESTIMATORS:
                joblib.dump(thing, stream := io.BytesIO())
                archive.writestr(f"{name}.joblib", stream.getvalue())
        archive.writestr("expected.json", json.dumps(expected))


if __name__ == "__main__":
    _write(sys.argv[1])
