"""Measures of no rows are an error, at every entry point."""

import pytest
from helpers import Linear, loaded, written

import clcentroid
from clcentroid import ClcentroidError, Evaluation

HEADER = "@relation r\n@attribute x numeric\n@attribute y {}\n@data\n"
NOMINAL, NUMERIC = HEADER.format("{a,b}"), HEADER.format("numeric")
TRAIN = NOMINAL + "1,a\n2,b\n" * 5
ONLY_FIRST_KNOWN = NOMINAL + "1,a\n2,b\n" + "1,?\n" * 8


@pytest.mark.parametrize("more", [[], ["--json"], ["--decisions"]])
@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (NOMINAL, "has no rows"),
        (NOMINAL + "1,?\n", "'y' is missing in every row"),
        (NOMINAL + "1,a,{0}\n2,?\n", "has the weight 0"),
        (HEADER.format("{c,d}") + "1,c\n", "its classes are 'c', but the model's are 'a', 'b'"),
    ],
)
def test_a_test_file(cli, test, cause, more):
    outcome = cli("evaluate", "j48", "-t", written(TRAIN), "-T", written(test, "t.arff"), *more)
    outcome.refused("t.arff", cause)
    assert not outcome.out


def test_rows_without_a_class_can_still_be_predicted(cli):
    train, test = loaded(TRAIN), loaded(NOMINAL + "2,?\n", "t.arff")
    assert "2:b" in cli("evaluate", "j48", "-t", "data.arff", "-T", "t.arff", "-p", 0).out
    evaluation, model = Evaluation(train), clcentroid.create("j48").build_classifier(train)
    assert evaluation.test_model(model, test).tolist() == [1]
    for result in evaluation.summary, evaluation.to_dict, evaluation.decision_table:
        with pytest.raises(ClcentroidError, match="nothing to score"):
            result()
    evaluation.test_model(model, train)
    assert (evaluation.num_instances, evaluation.missing_class) == (10, 1)


def test_numbers_without_weight():
    train = loaded(NUMERIC + "1,1\n2,2\n")
    model = Linear().build_classifier(train)
    with pytest.raises(ClcentroidError, match="weight 0"):
        Evaluation(train).test_model(model, loaded(NUMERIC + "1,1,{0}\n"))


def test_a_split_that_holds_out_no_known_class(cli):
    words = "-t", written(ONLY_FIRST_KNOWN), "-split-percentage", 50
    cli("evaluate", "j48", *words, "-preserve-order").refused("nothing to score", "held out")
    assert "every run failed: there is nothing to score" in cli("compare", "j48", *words).err


def test_a_comparison_on_a_table_without_classes():
    with pytest.raises(ClcentroidError, match="nothing to score: no row of data"):
        clcentroid.compare("j48", loaded(NOMINAL + "1,?\n" * 9))
