"""The command, the methods, the headers, and what is refused."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from export.cases import HOSTILE, case, described
from export.running import STRICT_C
from helpers import ROOT, gcc
from sklearn.exceptions import NotFittedError

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.export.sql.dialects import Sqlite
from clcentroid.models.tree.j48 import J48
from clcentroid.scoring import Curve, Largest, Lookup, Shares, Softmax, Sum
from clcentroid.sklearn import J48Classifier, NaiveBayesClassifier

SAVED = ROOT / "tests" / "models" / "saved"
TREE = SAVED / "j48-v1.model"


@pytest.mark.parametrize(
    ("words", "sign"),
    [
        (["out.C", "--prefix", "bird_"], b"int bird_predict("),
        (["out.txt", "--format", "sql"], b"One SELECT for SQLite"),
        (["out.sql", "--dialect", "postgres", "--table", "s.t"], b'FROM "s"."t" AS data'),
        (["out.onnx"], b"probabilities"),
    ],
)
def test_the_command_writes_each_format(cli, words, sign):
    assert cli("export", "-l", TREE, "--output", *words) == (0, "", "")
    assert sign in Path(words[0]).read_bytes()


@pytest.mark.parametrize(
    ("model", "words", "cause"),
    [
        (TREE, ["out.txt"], "cannot tell the format of out.txt"),
        (TREE, ["out.c", "--format", "onx"], "did you mean 'onnx'"),
        (TREE, ["out.sql", "--dialect", "mysql"], "there are sqlite, duckdb, postgres"),
        (TREE, ["out.c", "--table", "t"], "a table is for the format sql, not c"),
        (TREE, ["out.sql", "--table", "a..b"], "'a..b' is not a table's name"),
        (TREE, ["out.c", "--prefix", "2x"], "the prefix '2x'"),
        (TREE, ["out.c", "--threshold", "2"], "from 0 to 1"),
        (TREE, ["absent/out.c"], "cannot write"),
        (SAVED / "cooperative-v2-numeric.model", ["out.c", "--threshold", "0.5"], "nominal class"),
        (SAVED / "mads-v1.model", ["out.c"], "naive-bayes cannot be exported"),
        (SAVED / "naive-bayes-v1.model", ["out.onnx"], "naive-bayes cannot be exported"),
    ],
)
def test_the_command_refuses_and_leaves_no_file(cli, model, words, cause):
    cli("export", "-l", model, "--output", *words).refused(cause)
    assert not list(Path().iterdir())


def test_the_model_is_not_written_over(cli):
    Path("tree.c").write_bytes(TREE.read_bytes())
    cli("export", "-l", "tree.c", "--output", "tree.c").refused("will not write over")


def using(attributes, labels="ab", width=2):
    """A model that uses all these attributes."""
    inputs = [
        Lookup(i, 2, np.zeros(a.num_values + 1)) if a.is_nominal else Curve(i, np.arange(2.0))
        for i, a in enumerate(attributes)
    ]
    term = Largest(np.minimum(np.arange(width), len(labels) - 1))
    scores = Sum(inputs, np.ones((2 * len(inputs), width)), [term], np.zeros(len(labels)))
    return described([*attributes, Attribute("y", "nominal", labels)], scores, Softmax())


X, LONG = Attribute("x"), "é" * 31


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (using([X], "aA"), "sqlite", "'p_a' and 'p_A' .* SQLite, which ignores case"),
        (using([X, Attribute("X")]), "duckdb", "'x' and 'X' .* ignores case"),
        (using([X], [LONG + "a", LONG + "b"]), "postgres", "first 63 bytes"),
        (using([Attribute("predicted")]), "postgres", "'predicted' and 'predicted'"),
        (using([Attribute("clcentroid_row")]), "duckdb", "the same name"),
        (using([Attribute("")]), "sqlite", "name is empty"),
        (using([X], width=1601), "postgres", "1,602 columns, but PostgreSQL allows 1,600"),
        (using([X], [*map(str, range(1999))], 1999), "sqlite", "2,001 columns, but SQLite"),
        (using([X], ["a", "b\0"]), "sqlite", "NUL"),
        (using([X], ["a", "b\0"]), "c", "NUL"),
        (using([Attribute("label")]), "onnx", "an output has that name"),
        (using([Attribute("x", "nominal", ["", "a"])]), "onnx", "empty label"),
        (described([X], Sum.constant(np.ones(1)), Shares()), "c", "does not fit"),
    ],
)
def test_what_a_target_cannot_hold_is_refused(model, target, cause):
    Path("old").write_text("kept")
    options = (
        {"format": target} if target in ("c", "onnx") else {"format": "sql", "dialect": target}
    )
    with pytest.raises(ClcentroidError, match=cause):
        model.export("old", **options)
    assert [path.read_text() for path in Path().iterdir()] == ["kept"]


def test_a_query_that_is_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(Sqlite, "most_bytes", 1000)
    with pytest.raises(ClcentroidError, match="bytes, but SQLite allows 1,000"):
        using([X]).export("model.sql")


def test_text_and_sparse_models_are_refused():
    texts = Attribute("note", "string", text="note"), Attribute("y", "nominal", "ab")
    data = Instances(texts, [np.array(["good day", "bad day"] * 5, object), np.arange(10) % 2])
    with pytest.raises(ClcentroidError, match="counts the words of 'note'"):
        clcentroid.create("j48").build_classifier(data).export("model.c")
    rare = np.tile(np.eye(30), (2, 20))
    model = clcentroid.create("cooperative", effort="fast", epochs=20, swarm_iterations=0)
    model.build_classifier(Instances.from_arrays(rare, np.arange(60) % 2))
    with pytest.raises(ClcentroidError, match="600 sparse attributes"):
        model.export("model.c")


def test_a_subclass_that_predicts_otherwise_is_refused(iris):
    class Softened(J48):
        def _distributions(self, data):
            return super()._distributions(data) / 2 + 1 / 6

    with pytest.raises(ClcentroidError, match="not trained"):
        J48().export("model.c")
    with pytest.raises(ClcentroidError, match="has its own _distributions"):
        Softened().build_classifier(iris).export("model.c")


def test_onnx_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "clcentroid.export.onnx", raising=False)
    with pytest.raises(ClcentroidError, match="needs the extra export"):
        using([X]).export("model.onnx")


def test_headers_say_what_the_export_takes():
    model, _ = case("j48")
    for name in "model.c", "model.sql", "model.onnx":
        model.export(name, threshold={"select": 0.125})
    graph = onnx.load("model.onnx")
    c, sql = Path("model.c").read_text("utf-8"), Path("model.sql").read_text("utf-8")
    for header in c.partition("*/")[0], sql.partition("\nSELECT")[0], graph.doc_string:
        assert "'select': a number" in header
        assert "'back\\\\slash\\\\': a date" in header
        assert "0.125" in header
    assert "values[2]  'constant': a number; not used" in c
    assert "constant" not in [one.name for one in graph.graph.input]
    assert json.loads(graph.metadata_props[0].value) == HOSTILE
    assert {node.domain for node in graph.graph.node} == {"", "ai.onnx.ml"}


def test_two_models_link_into_one_program():
    using([X]).export("one.c", prefix="one_")
    using([Attribute("x", "nominal", "ab")], "cd").export("two.c", prefix="two_")
    Path("main.c").write_text("""
        int one_predict(const double *, double *), two_predict(const double *, double *);
        int main(void) { double x = 1e9; return 7 + one_predict(&x, 0) + two_predict(&x, 0); }
    """)
    gcc(*STRICT_C, "-O2", "main.c", "one.c", "two.c", "-lm")
    assert subprocess.run("./a.out").returncode == 7


def test_an_estimator_exports():
    assert not hasattr(NaiveBayesClassifier(), "export")
    with pytest.raises(NotFittedError):
        J48Classifier().export("model.sql")
    estimator = J48Classifier().fit([[0], [1], [5], [6]], [10, 10, 20, 20])
    estimator.export("model.sql", table="t")
    connection = sqlite3.connect(":memory:")
    connection.execute(
        f'CREATE VIEW t AS SELECT 5 AS "{estimator.model_.header.attribute(0).name}"'
    )
    assert connection.execute(Path("model.sql").read_text()).fetchall() == [(5, "20", 0, 1)]
    connection.close()
