"""Every way out takes a text for the label that `predict` takes it for."""

import unicodedata

import numpy as np
import pytest
from export.cases import described

import clcentroid
from clcentroid import Attribute, Instances
from clcentroid.data.table.matching import match
from clcentroid.scoring import ABSENT, Largest, Lookup, Number, Sum

LABELS = {
    "words": ["high", "Low.", "New York", "Ann's van", "a-b", "etc..", "na", "(x|y)*", "L1"],
    "accents": ["Zürich", "Straße", "İzmir", "ΟΔΟΣ", "Việt", "서울", "ガス", "Łódź", "office", "𐐀"],
    "close": ["US", "us", "a", "a.", "A", "abc", "abc.", " b", "b", "é", "e\u0301", "."],
    "numbers": ["0", "1", "2.5", "-3", "100000", "01", "1e5", "0.001", "1234567890123456789"],
    "equal numbers": ["1", "1.0", "2", "2.", "1.5E+2", "true"],
    "truths": ["False", "True"],
    "bits": ["0", "1"],
    "no first": ["no", "yes"],
    "yes first": ["Y", "N"],
    "dates": ["2024-01-31", "15 Feb 2024", "2024-03-01 12:30:00"],
    "many": [f"Town {number}" for number in range(70)],
}
OTHERS = [
    *("true", "FALSE", "t", "F", "yes", "No", "y", "n", "0", "1", "-0", "0.0", "1.00", "+1", "001"),
    *("?", "NA", "null", "nan", "1e+05", "1.0E+5", "1e+0005", "10e+4", "1e05", "1.000e-03", "2.50"),
    *("25e-1", "2.5e+00", "0e+00", "0e-8", "-3.0", "+-3", "−3", "150", "2.5.0", ".001", "1e+999"),
    *("1234567890123456788", "2024-01-31T00:00:00", "2024-02-15", "2024-03-01T12:30:00Z", "L0"),
    *("Ann’s\xa0van", "a–b", "Viê\u0323t", "ｶﾞｽ", "oﬃce", "STRAẞE", "hıgh", "hİgh", "x" * 500, "Us"),
]


def variants(label):
    wide = "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in label)
    mixed = "".join(c.upper() if place % 2 else c.lower() for place, c in enumerate(label))
    forms = [label, label.upper(), label.lower(), mixed, wide, label[:-1], label + "0"]
    forms += [unicodedata.normalize(form, text) for form in ("NFC", "NFD") for text in forms[:2]]
    for form in forms:
        yield from (form, f" \t{form}\u3000\n", f"{form}.", f"{form} . ", f"{form}.0")


def echo(labels):
    """A model that gives a label's index, and -1 for a missing value."""
    count = len(labels)
    one = Lookup(0, count, np.append(np.arange(count), ABSENT))
    scores = Sum([one], np.arange(count)[:, None] + 1.0, [Largest(np.zeros(1, int))], -np.ones(1))
    return described([Attribute("x", "nominal", labels), Attribute("y")], scores, Number())


@pytest.mark.parametrize("name", LABELS)
def test_an_export_takes_the_spellings_that_predict_takes(run, name):
    labels = LABELS[name]
    texts = sorted({*OTHERS, *(t for label in labels[-12:] for t in variants(label))} - {""})
    if name == "dates":  # of whose many spellings an export takes the usual ones
        texts = [
            *labels,
            *OTHERS,
            "31/01/2024",
            " 15.02.2024",
            *(f" {label.upper()} " for label in labels),
        ]
    codes = np.append(np.arange(len(texts)), -1)
    rows = Instances([Attribute("x", "nominal", texts)], [codes], class_index=None)
    model = echo(labels)
    expected = match(rows, model.header, [0]).columns[0].tolist()
    assert sum(code >= 0 for code in expected) > 2 * len(labels[-12:])
    found = run(model, rows).predicted
    assert {
        t: (f, e) for t, f, e in zip([*texts, None], found, expected, strict=True) if f != e
    } == {}


@pytest.mark.parametrize("name", ["cooperative", "j48"])
def test_a_trained_model_answers_alike_in_every_way(run, name):
    labels, random = ("high", "Zürich", "1", "other"), np.random.default_rng(0)
    codes = random.integers(4, size=200)
    attributes = [Attribute("x", "nominal", labels), Attribute("y", "nominal", "abcd")]
    model = clcentroid.create(name).build_classifier(Instances(attributes, [codes, codes]))
    texts = " HIGH. ", "ZU\u0308RICH", "1.00", "ｏｔｈｅｒ", "true"
    rows = Instances([Attribute("x", "nominal", texts)], [np.arange(5)], class_index=None)
    assert list(model.predict(rows)) == list("abcdc")
    assert [model.predict_one({"x": text}) for text in texts] == list("abcdc")
    assert list(run(model, rows).predicted) == list("abcdc")


def test_an_unknown_label_is_taken_for_the_label_that_stands_for_all_others(run):
    towns = ["Graz", "Linz", None] * 40 + [f"hamlet {number}" for number in range(40)]
    model = clcentroid.create("cooperative").build_classifier(
        {"x": towns, "y": list("abc" * 40 + "d" * 40)}
    )
    given = Attribute("x", "nominal", ("LINZ", "hamlet 3", "x" * 500, "NA", ""))
    rows = Instances([given], [np.array([0, 1, 2, 3, 4, -1])], class_index=None)
    assert list(model.predict(rows)) == list("bdddcc")
    assert list(run(model, rows).predicted) == list("bdddcc")
