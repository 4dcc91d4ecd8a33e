"""The command `show`: a saved model as text or JSON, or the runs in an experiment store."""

import json
import sys
from typing import Any, cast

import numpy as np

from clcentroid.cli.command import command
from clcentroid.cli.flags import LOAD
from clcentroid.core import protocols
from clcentroid.core.classifier import Classifier
from clcentroid.core.flags import Arguments, Flag, words_of
from clcentroid.core.options import specification
from clcentroid.core.protocols import relevance_of, rules_of, segments_of, shapes_of
from clcentroid.core.registry import load_model
from clcentroid.data.io.saving import write_csv
from clcentroid.data.table.words import input_header
from clcentroid.display import terminal_width, wrapped
from clcentroid.errors import ClcentroidError, listed, printable, quoted
from clcentroid.evaluation.experiments.store import is_store, stored_runs
from clcentroid.inspection.text import model_text, rules_text, segment_text
from clcentroid.inspection.wording import counted
from clcentroid.models.cooperative.monotone import promises

ALL = Flag("--all", None, "list every segment, rule and attribute, not only the leading ones")
SEGMENT = Flag("--segment", "N", "only this segment, with its values (default: none)", int)
JSON = Flag("--json", None, "print the model as JSON")
GRAPH = Flag("-g --graph", None, "print only the model's tree, as dot text for Graphviz")
SHAPES = Flag("--shapes", None, "print only the shapes, as CSV that `edit` reads back")
SCORECARD = Flag("--scorecard", None, "print points by range and label; needs --max-centroids 0")
SCALING = [  # of a scorecard, in the order of that method's arguments
    Flag("--label", "LABEL", "the class that points count against (default: the second)"),
    Flag("--base-score", "N", "the score that stands for the base odds (default: 600)", float),
    Flag("--base-odds", "N", "so many to 1 against that class (default: 50)", float),
    Flag("--double", "N", "the points that double the odds (default: 20)", float),
    Flag("--ranges", "N", "the most ranges of a number (default: 8)", int),
]

_FORMS = [SEGMENT, JSON, GRAPH, SHAPES, SCORECARD]
_INDENT = 12


@command("MODEL | -l MODEL | STORE", "iris.model", [LOAD, ALL, *_FORMS, *SCALING], most_names=1)
def show_command(arguments: Arguments) -> None:
    path = arguments.names[0] if arguments.names else arguments[LOAD]
    if arguments.get(LOAD, path) != path:
        raise ClcentroidError(f"give one file to show, not both {path} and {arguments[LOAD]}")
    if forms := arguments.among(*_FORMS):
        arguments.refuse_together(*forms, ALL)
    arguments.refuse_without(SCALING, SCORECARD)
    if is_store(path):
        if forms:
            raise ClcentroidError(f"{forms[0].name} is for a model, but {path} holds experiments")
        write_csv([stored_runs(path)], sys.stdout.buffer)
        return
    model = load_model(path)
    if JSON in arguments:
        print(json.dumps(_as_json(model), indent=2))
    elif GRAPH in arguments:
        print(model.graph)
    elif SHAPES in arguments:
        from clcentroid.models.cooperative.editing import as_one_table

        write_csv(as_one_table(protocols.required_shapes(model)), sys.stdout.buffer)
    elif SCORECARD in arguments:
        protocols.required_shapes(model)
        card = cast(Any, model).scorecard(*map(arguments.get, SCALING))
        print(f"{_introduction(model)}\n\n{card}".rstrip())
    elif SEGMENT in arguments:
        print(_one_segment(model, arguments[SEGMENT]).rstrip())
    else:
        print(f"{_introduction(model)}\n\n{_text(model, ALL in arguments)}".rstrip())


def _introduction(model: Classifier) -> str:
    header, target = model.header, model.header.class_attribute
    values = listed(target.values) if target.is_nominal else "numeric"
    inputs = counted(len(input_header(header).predictors), "attribute")
    entries = {
        "Classifier:": " ".join(words_of(model)),
        "Trained on:": f"{quoted(header.relationname)}, {inputs}",
        "Class:": f"{quoted(target.name)}: {values}",
        "Guarantee:": " ".join(promises(model)),
    }
    return "\n".join(
        f"{'' if number else title:{_INDENT}}{line}"
        for title, text in entries.items()
        if text
        for number, line in enumerate(wrapped(printable(text), terminal_width() - _INDENT))
    )


def _text(model: Classifier, is_whole: bool) -> str:
    text = _whole(model) if is_whole else str(model)
    if (rules := rules_of(model)) is None:
        return text
    if not is_whole and all(base.segments for base in rules.bases):
        text = "".join(text.partition(rules.indented())[:2])  # the rules sum up the bases' texts
    return f"{text.rstrip()}\n\n{rules_text(rules, is_whole)}"


def _whole(model: Classifier) -> str:
    if (segments := segments_of(model)) is not None:
        return model_text(model.name, segments, relevance_of(model), shapes_of(model), True)
    text = str(model)
    for part in model._get_state().children.values():
        text = text.replace(str(part), _whole(part), 1)
    return text


def _one_segment(model: Classifier, number: int) -> str:
    if (segments := segments_of(model)) is None:
        parts = list(model._get_state().children.values())
        if len(parts) == 1 and type(model)._explain is not Classifier._explain:
            return _one_segment(parts[0], number)  # whose numbers it explains by
        raise ClcentroidError(f"{model.name} has no segments; cooperative, single and stepwise do")
    if not 1 <= number <= len(segments):
        known = f"they go from 1 to {len(segments)}" if segments else "this model has no prototypes"
        raise ClcentroidError(f"there is no segment {number}; {known}")
    return segment_text(segments, number - 1)


def _as_json(model: Classifier) -> dict[str, Any]:
    header = model.header
    attributes = [
        {"name": one.name, "type": one.type} | ({"labels": one.values} if one.is_nominal else {})
        for one in header.attributes
    ]
    return {
        "classifier": specification(model),
        "trained_on": header.relationname,
        "class": attributes[header.index_of(header.class_attribute.name)],
        "attributes": [attributes[index] for index in header.predictors],
        "measures": {name: float(value) for name, value in model.measures().items()},
        "relevance": relevance_of(model),
        "base_value": np.asarray(shapes.base).tolist() if (shapes := shapes_of(model)) else None,
        "edits": [edit._asdict() for edit in shapes.edits] if shapes else None,
        "segments": None if (found := segments_of(model)) is None else found.to_dicts(),
        "tree": rules.to_dict() if (rules := rules_of(model)) else None,
        "parts": {name: _as_json(part) for name, part in model._get_state().children.items()},
        "text": str(model),
    }
