"""Models of every exportable kind, rows that are awkward for them, and what agreement means."""

import tempfile
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from helpers import ROOT, TINY

import clcentroid
from clcentroid import Attribute, Classifier, Instances
from clcentroid.scoring import Curve, Description, Tree

HOSTILE = [
    'it\'s "so"',
    "back\\slash\\",
    "*/ x /* ??/",
    "-- '); DROP TABLE data; --",
    "two\nlines\r",
    "select",
    "größe 名前 🙂",
    "%s ? :x $1 {0} $$",
]
_FAR = [np.nan, np.inf, -np.inf, 1e300, -1e300, 1.7e308, 1e9, -1e9, 0.0, 5e-324, -1e-300]


@cache
def table(numeric_class=False):
    """With hostile names, a date, gaps, many labels, and a label and a class that never occur."""
    random, count = np.random.default_rng(0), 400
    amount, slope = random.lognormal(size=(2, count)).round(3)
    day = 1.7e12 + 1000.0 * random.integers(0, 10**7, count)
    colour, town = random.integers(-1, 7, count), random.integers(0, 24, count)
    price = random.integers(0, 30, count)
    signal = np.abs(np.log(amount)) + colour % 2 + town % 2 + (day > 1.705e12) + price % 2
    columns = {
        Attribute(HOSTILE[0]): amount,
        Attribute(HOSTILE[1], "date"): day,
        Attribute("constant"): np.ones(count),
        Attribute(HOSTILE[2]): np.where(random.random(count) < signal / 8, np.nan, slope),
        Attribute(HOSTILE[3], "nominal", HOSTILE): colour,
        Attribute(HOSTILE[4], "nominal", [f"t{number}" for number in range(25)]): town,
        Attribute(HOSTILE[5]): price / 10,
    }
    if numeric_class:
        columns[Attribute(HOSTILE[6])] = np.exp(signal / 2)
    else:
        classes = np.array([0, 1, 2, 3, 4, 6, 7])[np.digitize(signal, [1, 1.5, 2, 2.5, 3, 4])]
        columns[Attribute(HOSTILE[6], "nominal", HOSTILE)] = classes
    return Instances([*columns], [*columns.values()])


def _trained(name, data, **options):
    return clcentroid.create(name, **options).build_classifier(data), data


def _cooperative(data, **options):
    return _trained("cooperative", data, effort="fast", epochs=8, swarm_iterations=0, **options)


@cache
def with_exposure():
    """Not among the makers, as its exposure may not take their odd values."""
    model, data = _cooperative(table(True), loss="gamma", exposure=HOSTILE[0])
    return model, data[[*range(20), 19]].with_class(None).select(data.predictors)


@cache
def with_quantiles(exposure):
    """The class stands among the attributes."""
    data = table(True).select([0, 1, 7, 2, 3, 4, 5, 6]).with_class(2)
    options = {"loss": "quantile", "quantile": [0.9, 0.01, 0.7], "exposure": exposure}
    model = _cooperative(data, time=HOSTILE[1], **options)[0]
    return model, data[[*range(20), 19]].with_class(None).select(data.predictors)


def _edited(**options):
    model, data = _cooperative(_two_classes(), **options)
    jumping = Instances([Attribute("value"), Attribute("effect")], [[0, 1, 1, 2], [0, 1, -1, 0.5]])
    model.set_shape(HOSTILE[5], jumping).set_shape(HOSTILE[4], {"t3": 2}).set_shape(HOSTILE[0], 0)
    return model.set_shape("constant", {1: 0, None: 1}), data


def _around(name, base, data=None, **options):
    """With bases that the tree asks, since else they would be left untried."""
    base = clcentroid.create(base, **BASES[base]) if isinstance(base, str) else base
    options |= {"grid": 2, "epochs": 1} if name == "psbml" else {"unpruned": True}
    model, data = _trained(name, table() if data is None else data, base=base, **options)
    assert name == "psbml" or model.measures()["base_models"] >= 1 + (name == "mads")
    return model, data


def _with_numbers(numbers):
    data = table(numeric_class=True)
    return Instances(data.attributes, [*data.columns[:-1], numbers(data.classes)])


def _forecasting():
    """With all parts of a date, on both sides of 1970, and a trend."""
    data = table(numeric_class=True)
    days = 20 * (data.columns[1] - 1.705e12)
    columns = [data.columns[0], days, *data.columns[2:-1], data.classes + days / 1e10]
    return _cooperative(Instances(data.attributes, columns), time=HOSTILE[1])


def _two_classes():
    data = table(numeric_class=True)
    attributes = [*data.attributes[:-1], Attribute("y", "nominal", HOSTILE[:2])]
    return Instances(attributes, [*data.columns[:-1], (data.classes > 4).astype(int)])


def _released(name):
    archive = ROOT / "tests" / "models" / "cooperative" / "saved" / "version1.zip"
    with zipfile.ZipFile(archive) as files, tempfile.TemporaryDirectory() as folder:
        files.extractall(folder, [f"{name}.model", "rows.arff"])
        model = clcentroid.load_model(Path(folder, f"{name}.model"))
        return model, clcentroid.load(Path(folder, "rows.arff"))


BASES = {"single": TINY, "stepwise": TINY | {"overstep": 2}, "j48": {"min_instances": 10}}
BASES["cooperative"] = {"effort": "fast", "epochs": 8, "swarm_iterations": 0}
MAKERS = {
    "cooperative": lambda: _cooperative(table()),
    "compact": lambda: _cooperative(table(), max_bytes="1M"),
    "costs": lambda: _cooperative(_two_classes(), cost_matrix="[0 1; 5 0]"),
    "offset": lambda: _cooperative(_with_numbers(lambda y: 1e10 + 100 * y)),
    "poisson": lambda: _cooperative(table(numeric_class=True), loss="poisson"),
    "forecast": _forecasting,
    "constant-class": lambda: _cooperative(table().select([2, 7])),
    "constant-number": lambda: _cooperative(table(True).select([2, 7]), loss="absolute"),
    "shapes": lambda: _cooperative(table(), max_centroids=0),
    "shapes-number": lambda: _cooperative(table(True), max_centroids=0, max_bytes="1M"),
    "shapes-constant": lambda: _cooperative(table().select([2, 7]), max_centroids=0),
    "edited": _edited,
    "edited-shapes": lambda: _edited(max_centroids=0, max_bytes="1M"),
    "version1": lambda: _released("full"),
    "version1-scaling": lambda: _released("scaling"),
    "version1-constant": lambda: _released("constant"),
    "single": lambda: _trained("single", table(), **TINY),
    "single-constant": lambda: _trained("single", table().select([2, 7]), **TINY),
    "stepwise": lambda: _trained("stepwise", clcentroid.load_example("xor"), overstep=3, **TINY),
    "j48": lambda: _trained("j48", table()),
    "j48-binary": lambda: _trained("j48", table()[:150], binary_splits=True, laplace=True),
    "j48-leaf": lambda: _trained("j48", table().select([2, 7])),
    "sads": lambda: _around("sads", "stepwise"),
    "sads-cooperative": lambda: _around("sads", "cooperative", binary_splits=True),
    "sads-nested": lambda: _around("sads", clcentroid.create("sads", base="j48", unpruned=True)),
    "mads": lambda: _around("mads", "single", table()[:120], max_conditions=1, min_subset=12),
    "mads-j48": lambda: _around("mads", "j48", max_conditions=1, min_subset=20, laplace=True),
    "psbml": lambda: _around("psbml", "single"),
    "psbml-sads": lambda: _around("psbml", clcentroid.create("sads", base="j48")),
}


@cache
def case(name):
    model, data = MAKERS[name]()
    return model, awkward_rows(model, data)


def awkward_rows(model, data, most=12):
    """Some of the rows; then rows with one attribute on or beside a knot or split, far away,
    missing, or an unseen label; then rows with several such values.
    """
    random, header = np.random.default_rng(0), model.header
    attributes, odd = [], []
    for index in header.predictors:
        attribute = data.attribute(header.attributes[index].name)
        if attribute.is_nominal:
            attribute = replace(attribute, values=(*attribute.values, "never seen"))
            codes = random.permutation(attribute.num_values - 1)[: 2 * most]
            odd.append(np.append(codes, [-1, attribute.num_values - 1]))
        else:
            marks = random.permutation(_boundaries(model.export_description().scores, index))[:most]
            if attribute.type == "date":  # as databases hold them: whole, and in the years to 9999
                marks = np.floor(marks)
                odd.append(np.concatenate([marks, marks - 1, marks + 1, [np.nan, -6e13, 2.5e14]]))
                attributes.append(attribute)
                continue
            beside = [np.nextafter(marks, way) for way in (-np.inf, np.inf)]
            odd.append(np.concatenate([marks, *beside, _FAR]))
        attributes.append(attribute)
    singly, mixed = sum(map(len, odd)), 40
    chosen = random.integers(0, len(data), singly + 2 * mixed)
    columns, first = [], mixed
    for attribute, values in zip(attributes, odd, strict=True):
        column = data.columns[data.index_of(attribute.name)][chosen]
        column[first : first + len(values)] = values
        is_odd = random.random(mixed) < 0.5
        column[-mixed:] = np.where(is_odd, random.choice(values, mixed), column[-mixed:])
        column[-2:] = -1 if attribute.is_nominal else np.nan  # two equal rows
        columns.append(column)
        first += len(values)
    return Instances(attributes, columns, class_index=None)


def _boundaries(scores, index):
    if isinstance(scores, Tree):
        own = scores.values[(scores.child_counts > 0) & (scores.attributes_tested == index)]
        return np.concatenate([own, *(_boundaries(base.scores, index) for base in scores.bases)])
    own = [one for one in scores.inputs if one.attribute == index and not one.part]
    return np.concatenate(
        [[], *(one.knots if isinstance(one, Curve) else one.edges for one in own)]
    )


def assert_agrees(answers, model, rows):
    if model.header.class_attribute.is_numeric:
        np.testing.assert_allclose(answers.predicted, model.predict(rows), rtol=0, atol=1e-4)
        return
    expected = model.distributions_for_instances(rows)
    np.testing.assert_allclose(answers.probabilities, expected, rtol=0, atol=1e-5)
    top = np.sort(np.pad(expected, ((0, 0), (1, 0))))
    is_clear = top[:, -1] - top[:, -2] > 1e-5
    assert is_clear.mean() > 0.5
    assert list(np.array(answers.predicted, object)[is_clear]) == list(
        model.predict(rows)[is_clear]
    )


class Described(Classifier):
    """A plugin that has nothing but a description."""

    def _fit(self, data):
        pass

    def export_description(self):
        return Description(self.header, *self.steps)


def described(attributes, *steps):
    """The class is the last attribute."""
    model = Described()
    model._header, model.steps = Instances(attributes, [[] for _ in attributes]), steps
    return model
