"""One ONNX model: its inputs, the link from the scores to its outputs, and its doc string."""

import json
from importlib.metadata import version

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from clcentroid.data.columns.attribute import Attribute
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.export.job import Job
from clcentroid.export.onnx.graph import Graph, Value
from clcentroid.export.onnx.labels import label_index
from clcentroid.export.onnx.scores import constant_scores, sum_scores, tree_scores
from clcentroid.scoring import Number, Power, Softmax, Sum

_OPSETS = {"": 20, "ai.onnx.ml": 2}
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 1  # of a protocol buffer


def onnx_model(job: Job) -> bytes:
    is_number = isinstance(job.link, Number)
    outputs = [_tensor("value", TensorProto.DOUBLE, 1)]
    if not is_number:
        shares = _tensor("probabilities", TensorProto.DOUBLE, job.header.num_classes)
        outputs = [_tensor("label", TensorProto.STRING), shares]
    taken = _inputs(job, [output.name for output in outputs])
    graph = Graph({attribute.name for attribute in taken.values()})
    scores = _scores(graph, job, next(iter(taken.values())).name)
    if isinstance(job.link, Number):
        _add_number(graph, job.link, scores, job.scores.count)
    else:
        _add_classes(graph, job, scores)
    size = sum(one.ByteSize() for one in graph.constants) + sum(n.ByteSize() for n in graph.nodes)
    if size > _MOST_BYTES:
        raise ClcentroidError(f"the model takes {size:,} bytes, but ONNX allows {_MOST_BYTES:,}")

    inputs = [
        _tensor(one.name, TensorProto.STRING if one.is_nominal else TensorProto.DOUBLE, 1)
        for one in taken.values()
    ]
    domains = {node.domain for node in graph.nodes}
    model = helper.make_model(
        helper.make_graph(graph.nodes, job.classifier, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(d, v) for d, v in _OPSETS.items() if d in domains],
        ir_version=_IR_VERSION,
        producer_name="clcentroid",
        producer_version=version("clcentroid"),
        doc_string=_doc_string(job, taken),
    )
    if not is_number:
        helper.set_model_props(model, {"classes": json.dumps(job.header.class_attribute.values)})
    content: bytes = model.SerializeToString()
    return content


def _tensor(name: str, kind: int, *columns: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *columns])


def _inputs(job: Job, outputs: list[str]) -> dict[int, Attribute]:
    """A model that uses no attribute takes the first all the same, to count the rows."""
    taken = job.used or {i: job.header.attributes[i] for i in job.header.predictors[:1]}
    if not taken:
        raise ClcentroidError("an ONNX model needs an input, but this model has no attribute")
    for attribute in taken.values():
        if attribute.name in ("", *outputs):
            cause = "an output has that name" if attribute.name else "its name is empty"
            raise ClcentroidError(
                f"the attribute {quoted(attribute.name)} cannot be an input in ONNX, because "
                f"{cause}; rename it, and train again"
            )
        if job.used and "" in attribute.values:
            raise ClcentroidError(
                f"the attribute {quoted(attribute.name)} has an empty label, which stands for a "
                "missing value in ONNX; rename the label, and train again"
            )
    job.refuse_nul("ONNX", [*job.labels, *(attribute.name for attribute in taken.values())])
    return taken


def _scores(graph: Graph, job: Job, any_input: Value) -> Value:
    scores = job.scores
    if not job.used:
        constant = scores.biases if isinstance(scores, Sum) else scores.scores[0]
        return constant_scores(graph, constant, any_input)
    values = {i: label_index(graph, a) if a.is_nominal else a.name for i, a in job.used.items()}
    if isinstance(scores, Sum):
        return sum_scores(graph, scores, values)
    return tree_scores(graph, scores, job.header, values)


def _add_number(graph: Graph, link: Number, scores: Value, count: int) -> None:
    if step := float(link.resolution):
        scores = graph("Mul", graph("Round", graph("Div", scores, step)), step)
    value = scores
    if count == 2:
        value = graph("Sub", graph.columns(scores, 1, 1), graph.columns(scores, 0, 1))
    if link.is_logarithmic:
        value = graph("Exp", graph("Min", value, float(link.LARGEST_LOGARITHM)))
    value = graph("Add", graph("Mul", value, float(link.unit)), float(link.offset))
    graph("Max", value, float(link.least), output="value")


def _add_classes(graph: Graph, job: Job, scores: Value) -> None:
    classes, labels = job.description.classes, job.header.class_attribute.values
    odds = _odds(graph, job, scores)
    shares = graph("Div", odds, graph("ReduceSum", odds, [1]))
    columns = np.full(len(labels), len(classes))  # a class without a score takes an added 0
    columns[classes] = range(len(classes))
    padded = graph("Pad", shares, [0, 0, 0, 1])
    shares = graph("Gather", padded, columns, axis=1, output="probabilities")
    if job.threshold is None:
        code = graph("Gather", classes, graph("ArgMax", scores, axis=1, keepdims=0))
    else:
        sought, least = job.threshold
        others = graph("Where", np.arange(len(labels)) == sought, -1.0, shares)
        is_below = graph("Less", graph("Gather", shares, sought, axis=1), least)
        code = graph("Where", is_below, graph("ArgMax", others, axis=1, keepdims=0), sought)
    graph("Gather", np.array(labels, object), code, output="label")


def _odds(graph: Graph, job: Job, scores: Value) -> Value:
    link = job.link
    if not isinstance(link, Softmax | Power):
        return scores
    top = graph("ReduceMax", scores, [1])
    if isinstance(link, Softmax):
        return graph("Exp", graph("Sub", scores, top))
    sizes = [graph("Neg", one) for one in (scores, top)]
    warped = [graph("Pow", s, float(link.power)) if link.power else graph("Log", s) for s in sizes]
    gaps = graph("Pow", graph("Abs", graph("Sub", *warped)), float(link.bend))
    return graph("Exp", graph("Div", gaps, -float(link.temperature)))


def _doc_string(job: Job, taken: dict[int, Attribute]) -> str:
    gives = "value, the predicted number, as doubles of shape [rows, 1]"
    if not isinstance(job.link, Number):
        gives = (
            f"label, which is {job.decision}, and probabilities, as doubles of shape "
            "[rows, classes]. The metadata has the classes' labels in that order, as JSON"
        )
    takes = (
        f"It gives {gives}. Each input has the shape [rows, 1]. A number is a double, with NaN for "
        "a missing one, and a date is a double of milliseconds since 1970-01-01 UTC. A label is a "
        'string, with "" for a missing one; an unknown label counts as in Python. The inputs are:'
    )
    return "\n".join([job.title, "", *job.wrapped(takes), *(f"  {job.about(i)}" for i in taken)])
