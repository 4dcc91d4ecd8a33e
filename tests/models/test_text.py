"""Free text as bags of words."""

import json
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import Majority, file_bytes, segment_lines, written

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.data.table import words
from clcentroid.data.table.matching import match
from clcentroid.evaluation.experiments.store import data_digest
from clcentroid.sklearn import CooperativeRegressor, NaiveBayesClassifier

TELLING = {"bad": ["awful", "broken"], "good": ["great", "superb"]}


def reviews(rows=200, seed=0):
    random = np.random.default_rng(seed)
    verdicts = random.choice(list(TELLING), rows)
    fillers = [a + b for a in ("ka", "lo", "mi", "nu") for b in "abcdefgh"]
    texts = [
        f"{' '.join(random.choice(fillers, 5))}, {random.choice(TELLING[verdict]).title()}!"
        for verdict in verdicts
    ]
    return pd.DataFrame({"review": texts, "price": random.random(rows), "verdict": verdicts})


def of_texts(texts, classes=None, **options):
    classes = classes or ["a"] * len(texts)
    return Instances.from_arrays(
        [[text] for text in texts], classes, names=["t"], text="t", **options
    )


def counts_seen(training, text):
    header = Majority().build_classifier(of_texts(training)).header
    row = match(Instances.from_arrays([[text]], names=["T"]), header, header.predictors)
    return dict(zip(header.attribute_names()[:-1], row[0].values[:-1].tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Good,\tgood-BYE_2 \n", {"good": 2, "bye": 1, "2": 1}),
        ("Café CAFE\u0301\xa0ﬁn Straße STRASSE", {"café": 2, "fin": 1, "strasse": 2}),
        ("猫が好き", {"猫": 1, "が": 1, "好": 1, "き": 1}),
        ("हिन्दी भाषा", {"हिन्दी": 1, "भाषा": 1}),
        ("... !", {}),
    ],
)
def test_what_a_word_is(text, expected):
    named = {f"t:{word}": count for word, count in expected.items()}
    assert counts_seen([text, text], text) == {"t:(words)": sum(expected.values())} | named


@pytest.mark.parametrize("rows_at_once", [1, 100])
def test_the_vocabulary_has_the_commonest_short_words_of_two_rows(monkeypatch, rows_at_once):
    monkeypatch.setattr(words, "_ROWS_AT_ONCE", rows_at_once)
    monkeypatch.setattr(words, "MOST_WORDS", 3)
    training = [f"d c b z {'x' * 41}"] * 2 + ["z once once once", None, ""]
    seen = counts_seen(training, "new z")
    assert list(seen.items()) == [("t:(words)", 2), ("t:z", 1), ("t:b", 0), ("t:c", 0)]
    assert np.isnan(counts_seen(training, None)["t:(words)"])
    assert counts_seen([None, None], "a b") == {"t:(words)": 2}


def test_only_training_rows_give_words():
    texts = ["one", "one", "two", "two", "idle", "idle", "unknown", "unknown"]
    data = of_texts(texts, ["a"] * 6 + [None] * 2, weights=[1, 1, 1, 1, 0, 0, 1, 1])
    models = Majority().build_many(data, [[0, 1, 2, 4, 5], slice(2, None)], [1, 2])
    assert [model.header.attribute_names()[1:-1] for model in models] == [["t:one"], ["t:two"]]


@pytest.mark.parametrize("name", ["train.csv", "train.arff", "train.parquet"])
def test_train_names_the_option_and_predict_needs_no_flag(cli, name):
    for path, frame in (name, reviews()), (f"new.{name}", reviews(50, 1).iloc[:, ::-1]):
        if name.endswith("parquet"):
            frame.to_parquet(path)
        else:
            clcentroid.save(Instances.from_frame(frame, "verdict", text="review"), path)
    training = "train", "cooperative", "--effort", "fast", "-t", name, "-d", "m.model"
    notices = cli(*training).err
    assert notices.count("--text review (in Python, text=['review'])") == 1
    assert "identifier" not in notices
    assert "free text" not in cli(*training, "--text", "review").err

    rows = [
        line.split(",") for line in cli("predict", "-l", "m.model", "-T", f"new.{name}").out.split()
    ]
    assert [row[2] for row in rows[1:]] == reviews(50, 1).verdict.tolist()
    assert "100      %" in cli("evaluate", "-l", "m.model", "-T", f"new.{name}").out
    written("price,other\n1,great\n", "lacking.csv")
    cli("predict", "-l", "m.model", "-T", "lacking.csv").refused("lacks the attribute 'review',")


def test_the_words_are_visible_and_stored():
    data = Instances.from_frame(reviews(), text=["review"])
    model = clcentroid.create("cooperative", effort="fast").build_classifier(data)
    telling = {f"review:{word}" for pair in TELLING.values() for word in pair}
    assert set(list(model.relevance())[:4]) == telling
    prototypes = model.prototypes()
    assert (model.classify_instances(prototypes) == prototypes.classes).all()
    assert {clause.attribute.name for rule in model.segments().rules for clause in rule} <= telling
    assert segment_lines(model)[1][5:7] in (["review", "has"], ["review", "lacks"])
    for one in model.segments().prototypes.to_dicts():
        assert one["traits"][0]["text"] in [f'review has "{w}"' for w in TELLING[one["outcome"]]]

    model.save("text.model")
    assert json.loads(zipfile.ZipFile("text.model").read("model.json"))["version"] == 3
    for again in clcentroid.load_model("text.model"), pickle.loads(pickle.dumps(model)):
        assert again.predict(reviews(20, 1)).tolist() == reviews(20, 1).verdict.tolist()
        assert again.predict([["simply GREAT", 0.5], ["so awful", 0.5]]).tolist() == ["good", "bad"]
        assert file_bytes(again) == file_bytes(model)


@pytest.mark.parametrize(
    "name", ["j48", "naive-bayes", "sads -W naive-bayes", "psbml --epochs 1 --grid 2"]
)
def test_any_classifier_takes_text(cli, name):
    reviews().to_csv("train.csv", index=False)
    reviews(50, 1).to_csv("test.csv", index=False)
    for test in ("-x", 2), ("-T", "test.csv"):
        words = "-t", "train.csv", "--text", "review", *test, "-d", "m.model", "-v"
        report = cli("evaluate", *name.split(), *words).out
        assert float(re.findall(r"Correctly Classified Instances +\d+ +(\S+)", report)[0]) > 90
    assert clcentroid.load_model("m.model").predict([["great", 0.5]]).tolist() == ["good"]


def test_compare_tells_tables_apart_by_their_text(cli):
    assert data_digest(of_texts(["a", "b"])) != data_digest(of_texts(["a", "c"]))
    reviews().to_csv("train.csv", index=False)
    command = "compare", "j48", "-t", "train.csv", "--runs", 2, "--measure", "percent_correct"
    assert "100.00" not in cli(*command).out
    assert "100.00" in cli(*command, "--text", "review").out


def test_the_estimators_take_text():
    train, test = reviews(), reviews(50, 1)
    rows, new = (frame[["review", "price"]] for frame in (train, test))
    assert (
        NaiveBayesClassifier(text="review").fit(rows, train.verdict).score(new, test.verdict) == 1
    )
    regressor = CooperativeRegressor(text=[0], effort="fast")
    regressor.fit(rows.to_numpy(), train.verdict == "good")
    assert regressor.score(new.to_numpy(), test.verdict == "good") > 0.9
    with pytest.raises(ValueError, match="has no attribute 'review'"):
        NaiveBayesClassifier(text="review").fit(rows.to_numpy(), train.verdict)


def test_text_beside_sparse_values():
    header = "@relation r\n@attribute x numeric\n@attribute t string\n@attribute y numeric\n"
    rows = "@attribute c {a,b}\n@data\n{0 2,1 'p q'}\n{1 'q p p',2 5,3 b}\n{}\n"
    data = clcentroid.load(written(header + rows), text="t")
    model = Majority().build_classifier(data)
    assert match(data, model.header, range(6)).to_numpy().tolist() == [
        [2, 2, 1, 1, 0, 0],
        [0, 3, 2, 1, 5, 1],
        [0, 0, 0, 0, 0, 0],
    ]


def test_only_free_text_is_pointed_out_and_only_once(caplog):
    frame = reviews().assign(
        code=[f"ab-cd-ef-{row}" for row in range(200)],
        answer=["I do not agree at all", "I agree with all of it"] * 100,
    )
    data = Instances.from_frame(frame, "verdict")
    clcentroid.Evaluation(data).crossvalidate_model(clcentroid.create("sads", base="j48"), data, 2)
    identifier, notice = caplog.messages
    assert "'code' looks like an identifier" in identifier
    assert "'review' looks like free text, and each value is taken for a label" in notice


def test_refusals(cli, monkeypatch):
    reviews().to_csv("train.csv", index=False)
    train = "train", "cooperative", "-t", "train.csv", "-d", "m.model"
    cli(*train, "--text", "reveiw").refused("no attribute 'reveiw'", "did you mean 'review'")
    cli(*train, "--text", "verdict").refused("the class 'verdict' cannot be text", "-c")
    cli(*train, "--text", "review", "--nominal", "1").refused("both text and another type")
    monkeypatch.setattr("clcentroid.data.io.streaming.storage.Budget.table_bytes", 100)
    cli(*train, "--text", "review", "--memory", "1G").refused("text cannot be trained on in blocks")
    with pytest.raises(ClcentroidError, match="the class 'verdict' cannot be text"):
        Instances.from_frame(reviews(), text=-1)
    with pytest.raises(ClcentroidError, match=r"give text= to clcentroid\.load"):
        clcentroid.create("cooperative", text="review")
    with pytest.raises(ClcentroidError, match="must be text"):
        Attribute("a", text=[])
