"""The target ONNX, in standard operators and double precision.

An attribute is rows × 1 doubles, with a label as its index. The scores are rows × scores.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from importlib.metadata import version
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.export import links
from clcentroid.export.job import Job
from clcentroid.export.spellings import WIDE, WIDE_SHIFT, Key, Tables, label_tables, replacements
from clcentroid.scoring.dates import part_formula
from clcentroid.scoring.inputs import Curve, Lookup
from clcentroid.scoring.links import Number
from clcentroid.scoring.model import Closeness, Description, Largest, Sum, Term, Tree

Value = str  # the name of a tensor

_OPSETS = {"": 20, "ai.onnx.ml": 2}
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 1  # of a protocol buffer
_FEW_BOUNDS = 64  # that are each compared with the value; more are searched in two rounds
_UNDECIDED = -2  # in the place of a label's index
_KEYS_AT_ONCE = 63  # a pattern for each bit of their number; a long one would exceed RE2's memory


class Graph:
    """Built by calls, each of which adds a node and gives the name of its result."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix, self._count = "_", 0
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def __call__(
        self, operator: str, *inputs: Value | ArrayLike, output: str = "", **attributes: Any
    ) -> Value:
        """An input that is not a name becomes a constant: of doubles, or else of int64."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        output = output or self._new_name()
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values: ArrayLike) -> Value:
        array = np.asarray(values)
        if array.dtype.kind in "iu":
            array = array.astype(np.int64)
        self.constants.append(numpy_helper.from_array(array, name := self._new_name()))
        is_narrow = array.dtype in (np.float16, np.float32)  # stored so, for a small file
        return self.doubles(name) if is_narrow else name

    def only_if(self, condition: Value, then: Callable[[], Value], otherwise: Value) -> Value:
        """Of integers. The nodes that `then` adds run only where the condition holds."""
        branches, outer = {}, self.nodes
        for name, add in ("then_branch", then), ("else_branch", lambda: otherwise):
            self.nodes = []
            result = helper.make_tensor_value_info(self("Identity", add()), TensorProto.INT64, None)
            branches[name] = helper.make_graph(self.nodes, self._new_name(), [], [result])
        self.nodes = outer
        return self("If", condition, **branches)

    def apply(self, operator: str, *operands: Value | float) -> Value:
        if operator == "Positive":  # NaN unless the logarithm is finite
            return self("Add", *operands, self("Mul", self("Log", *operands), 0.0))
        return self(operator, *(one if isinstance(one, str) else float(one) for one in operands))

    def doubles(self, value: Value) -> Value:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def integers(self, value: Value) -> Value:
        return self("Cast", value, to=TensorProto.INT64)

    def columns(self, value: Value, first: int, count: int) -> Value:
        return self("Slice", value, [first], [first + count], [1])

    def _new_name(self) -> Value:
        self._count += 1
        return f"{self._prefix}{self._count}"


def onnx_model(job: Job) -> bytes:
    is_number = isinstance(job.link, Number)
    outputs = [_tensor(name, TensorProto.DOUBLE, 1) for name in ("value", *dict(job.quantiles))]
    gives = "value, the predicted number, as doubles of shape [rows, 1]"
    if not is_number:
        shares = _tensor("probabilities", TensorProto.DOUBLE, job.header.num_classes)
        outputs = [_tensor("label", TensorProto.STRING), shares]
        gives = (
            f"label, which is {job.decision}, and probabilities, as doubles of shape "
            "[rows, classes]. The metadata has the classes' labels in that order, as JSON"
        )
    taken = _inputs(job, [output.name for output in outputs])
    inputs = [
        _tensor(one.name, TensorProto.STRING if one.is_nominal else TensorProto.DOUBLE, 1)
        for one in taken.values()
    ]
    graph = Graph({one.name for one in inputs})
    values = {i: _label_index(graph, a) if a.is_nominal else a.name for i, a in job.used.items()}
    if is_number:
        found = [number := _number(graph, job, values, inputs[0].name)]
        if job.spread:
            spread = _number(graph, job.spread, {**values, job.header.class_index: number}, number)
            found += links.quantiles(graph.apply, job, number, spread)
        for one, output in zip(found, outputs, strict=True):
            graph("Identity", one, output=output.name)
    else:
        _add_classes(graph, job, _scores(graph, job, values, inputs[0].name))
    size = sum(one.ByteSize() for one in graph.constants) + sum(n.ByteSize() for n in graph.nodes)
    if size > _MOST_BYTES:
        raise ClcentroidError(f"the model takes {size:,} bytes, but ONNX allows {_MOST_BYTES:,}")

    usage = (
        f"It gives {gives}. Each input has the shape [rows, 1]. A number is a double, with NaN for "
        "a missing one, and a date is a double of milliseconds since 1970-01-01 UTC. A label is a "
        'string, with "" for a missing one; an unknown label counts as in Python. The inputs are:'
    )
    domains = {node.domain for node in graph.nodes}
    model = helper.make_model(
        helper.make_graph(graph.nodes, job.classifier, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(d, v) for d, v in _OPSETS.items() if d in domains],
        ir_version=_IR_VERSION,
        producer_name="clcentroid",
        producer_version=version("clcentroid"),
        doc_string=job.comment(usage, map(job.about, taken)),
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
    job.refuse_nul("ONNX", *(attribute.name for attribute in taken.values()))
    return taken


def _number(graph: Graph, model: Description, values: dict[Any, Value], any_input: Value) -> Value:
    assert isinstance(model.link, Number)
    scores = _scores(graph, model, values, any_input)
    each = [graph.columns(scores, first, 1) for first in range(model.scores.count)]
    return links.number(graph.apply, model.link, each, values.get(model.exposure))


def _add_classes(graph: Graph, job: Job, scores: Value) -> None:
    classes, labels = job.classes, job.header.class_attribute.values
    odds = links.odds(graph.apply, job.link, scores, graph("ReduceMax", scores, [1]))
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


def _scores(
    graph: Graph, model: Description, values: Mapping[int, Value], any_input: Value
) -> Value:
    if isinstance(tree := model.scores, Sum):
        end = model.header.num_attributes
        parts = (part_formula(graph.apply, part, values[index]) for index, part in tree.date_parts)
        return _sum(graph, tree.unfolded(end), {**values, **dict(enumerate(parts, end))}, any_input)
    answers = {
        index: _answer(graph, base, _scores(graph, base, values, any_input))
        for index, base in enumerate(tree.bases, -len(tree.bases))
    }
    return _tree(graph, tree, model.header, {**values, **answers})


def _answer(graph: Graph, base: Description, scores: Value) -> Value:
    least = links.least_tied(graph.apply, graph("ReduceMax", scores, [1]))
    first = graph("ArgMax", graph.doubles(graph("GreaterOrEqual", scores, least)), axis=1)
    return graph("Gather", np.array(base.classes, np.float64), first)


def _sum(graph: Graph, scores: Sum, values: Mapping[int, Value], any_input: Value) -> Value:
    add, biases = partial(graph, "Add"), graph.constant(scores.biases.astype(np.float64))
    if not scores.inputs:
        return graph("Expand", biases, graph("Shape", any_input))
    lines = [
        _line(graph, one, values[one.attribute], scores.table[first : first + one.lines])
        for one, first in zip(scores.inputs, scores.first_lines, strict=True)
    ]
    point = reduce(add, lines)
    parts = (
        _term(graph, term, graph.columns(point, first, term.width))
        for term, first in zip(scores.terms, scores.first_coordinates, strict=True)
    )
    return reduce(add, parts, biases)


def _line(graph: Graph, one: Curve | Lookup, value: Value, lines: Floats) -> Value:
    """Rows × coordinates. An absent input takes an added line of zeros."""
    is_missing = graph("IsNaN", value)
    value = graph("Where", is_missing, 0.0, value)
    if isinstance(one, Curve):
        position = graph("Where", is_missing, float(one.missing or 0), _on_curve(graph, one, value))
        span = graph("Min", graph("Max", graph("Floor", position), 0.0), one.lines - 2.0)
        share = graph("Sub", position, span)
        if one.missing is None:
            span = graph("Where", is_missing, float(one.lines), span)
    else:
        place = value if one.edges is None else _count_below(graph, one.edges, value)
        place = graph("Where", is_missing, len(one.positions) - 1.0, place)
        positions = np.where(one.positions < 0, one.lines, one.positions.astype(np.float64))
        position = graph("Gather", positions, graph.integers(place))
        span = graph("Floor", position)
        share = graph("Sub", position, span)
    table = graph.constant(np.pad(lines * np.ones((), np.float16), ((0, 2), (0, 0))))
    index = graph("Reshape", graph.integers(span), [-1])
    low = graph("Gather", table, index)
    if isinstance(one, Lookup) and not (one.positions % 1).any():
        return low
    rise = graph("Sub", graph("Gather", table, graph("Add", index, 1)), low)
    return graph("Add", low, graph("Mul", rise, share))


def _on_curve(graph: Graph, curve: Curve, value: Value) -> Value:
    knots = curve.knots.astype(np.float64)
    span = _count_below(graph, knots[1:-1], value)
    index = graph.integers(span)
    # Halves cannot overflow.
    above = graph("Sub", graph("Mul", value, 0.5), graph("Gather", knots / 2, index))
    share = graph("Div", above, graph("Gather", np.diff(knots / 2), index))
    least, most = curve.bounds
    return graph.apply("Min", graph.apply("Max", graph("Add", span, share), least), most)


def _count_below(graph: Graph, bounds: Floats, value: Value) -> Value:
    """How many of the sorted bounds are less than the value."""

    def count(among: Value | Floats) -> Value:
        return graph("ReduceSum", graph.doubles(graph("Greater", value, among)), [1])

    if len(bounds) <= _FEW_BOUNDS:
        return count(np.append(bounds, np.inf))
    size = int(len(bounds) ** 0.5)
    padding = np.full(size - len(bounds) % size, np.inf)
    blocks = np.append(bounds, padding).reshape(-1, size)
    block = count(blocks[:, -1])
    within = count(graph("Gather", blocks, graph("Reshape", graph.integers(block), [-1])))
    return graph("Add", graph("Mul", block, float(size)), within)


def _term(graph: Graph, term: Term, point: Value) -> Value:
    if isinstance(term, Largest):
        return _largest(graph, point, term.owners)
    prototypes = graph.constant(term.prototypes.T * np.ones((), np.float16))
    squares = graph("ReduceSum", graph("Mul", point, point), [1])
    own_squares = graph("ReduceSum", graph("Mul", prototypes, prototypes), [0])
    products = graph("MatMul", point, graph("Mul", prototypes, -2.0))
    distances = graph("Max", graph("Add", graph("Add", products, own_squares), squares), 0.0)
    if not isinstance(term, Closeness):
        return graph("Mul", _largest(graph, graph("Neg", distances), term.owners), float(term.gain))
    closeness = graph("Div", 8.0, graph("Add", graph("Min", distances, float(term.FARTHEST)), 8.0))
    for _ in range(3):
        closeness = graph("Mul", closeness, closeness)
    is_owner = np.equal.outer(term.owners, range(term.owners[-1] + 1))
    totals = graph("MatMul", closeness, graph.doubles(graph.constant(is_owner)))
    return graph("Mul", graph("Log", totals), float(term.gain))


def _largest(graph: Graph, values: Value, owners: Ints) -> Value:
    """Of each owner's columns. Those with fewer repeat their last."""
    counts = np.bincount(owners)
    if counts.max() == 1:
        return values
    ends = counts.cumsum()[:, None]
    columns = np.minimum(ends - counts[:, None] + np.arange(counts.max()), ends - 1)
    return graph("ReduceMax", graph("Gather", values, columns, axis=1), [2], keepdims=0)


def _tree(graph: Graph, tree: Tree, header: Instances, values: Mapping[int, Value]) -> Value:
    """Level by level, the weight with which each row reaches each node."""
    attributes = graph("Concat", *(values[index] for index in tree.tested), axis=1)
    parents, (relations, splits) = tree.parents, tree.branches(header)
    tested = np.searchsorted(tree.tested, tree.attributes_tested[parents])
    weights, scores = "", []
    for above, level in pairwise(tree.levels):
        value = graph("Gather", attributes, tested[level], axis=1)
        split = graph.constant(splits[level])
        # By the order of RELATIONS: not above, above, equal, not equal.
        is_equal = graph("And", graph("Equal", value, split), relations[level] >= 2)
        is_above = graph("And", graph("Greater", value, split), relations[level] < 2)
        passes = graph("Xor", graph("Or", is_equal, is_above), np.isin(relations[level], (0, 3)))
        shares = tree.shares[level].astype(np.float64)
        factors = graph("Where", graph("IsNaN", value), shares, graph.doubles(passes))
        if weights:
            inherited = graph("Gather", weights, parents[level] - above.start, axis=1)
            factors = graph("Mul", factors, inherited)
        weights = factors
        if len(leaves := np.flatnonzero(tree.child_counts[level] == 0)):
            own = tree.scores[level.start + leaves].astype(np.float64)
            scores.append(graph("MatMul", graph("Gather", weights, leaves, axis=1), own))
    return reduce(partial(graph, "Add"), scores)


def _label_index(graph: Graph, attribute: Attribute) -> Value:
    """A double, which is NaN for a missing value. The exact labels are tried first."""
    exact = attribute.codes | {"": MISSING_CODE}
    table: dict[str, Any] = {"keys_strings": list(exact), "values_int64s": list(exact.values())}
    table["default_int64"] = _UNDECIDED
    codes = graph("LabelEncoder", attribute.name, domain="ai.onnx.ml", **table)
    has_others = graph("Equal", graph("ReduceMin", codes), _UNDECIDED)
    codes = graph.only_if(has_others, partial(_by_spelling, graph, attribute, codes), codes)
    return graph("Where", graph("Less", codes, 0), np.nan, graph.doubles(codes))


def _by_spelling(graph: Graph, attribute: Attribute, codes: Value) -> Value:
    """Decides the other rows. ONNX cannot change a text, so each key becomes a pattern."""
    text = graph("Where", graph("Equal", codes, _UNDECIDED), attribute.name, np.array("", object))
    tables = label_tables(attribute.values, attribute.other_code)
    for key in sorted(tables.keys() - {Key.EXACT}):
        patterns, entries = _Patterns(tables, key), list(tables[key].items())
        for first in range(0, len(entries), _KEYS_AT_ONCE):
            texts, indices = zip(*entries[first : first + _KEYS_AT_ONCE], strict=True)
            own, number = list(map(patterns.of_key, texts)), graph.constant(0)
            for bit in range(len(own).bit_length()):  # of the matching key's number, from 1
                pattern = patterns.whole(one for n, one in enumerate(own, 1) if n >> bit & 1)
                matches = graph.integers(graph("RegexFullMatch", text, pattern=pattern))
                number = graph("Add", number, graph("Mul", matches, 1 << bit))
            found = graph("Gather", [_UNDECIDED, *indices], number)
            codes = graph("Where", graph("Equal", codes, _UNDECIDED), found, codes)
    return graph("Where", graph("Equal", codes, _UNDECIDED), attribute.other_code, codes)


class _Patterns:
    """Regular expressions for all texts that have a given key."""

    def __init__(self, tables: Tables, key: Key) -> None:
        self._key, is_folded = key, key != Key.PLAIN
        known = {point: chr(point - WIDE_SHIFT) for point in WIDE}
        if is_folded:
            known |= {ord(letter): letter for letter in ascii_uppercase}
            known = {point: text.lower() for point, text in known.items()}
        self._sources: dict[str, set[int]] = defaultdict(set)
        for point, text in (known | replacements([tables], is_folded)).items():
            self._sources[text].add(point)
        self._longest = max(map(len, self._sources))

    def whole(self, patterns: Iterable[str]) -> str:
        blanks = self._class(" ") + "*"
        return f"{blanks}(?:{'|'.join(patterns)}){blanks}"

    def of_key(self, key: str) -> str:
        if self._key == Key.STEM:  # "a." is the stem of "a..", but not of itself
            stop = f"(?:{self._class(' ')}*{self._class('.')})"
            return self._spelled(key) + stop + "?" * (not key.endswith("."))
        if self._key != Key.NUMBER:
            return self._spelled(key)
        plus, minus, point, zero, e = map(self._class, "+-.0e")
        digits, _, exponent = key.partition("e")
        start = f"{plus}?" * (digits[0] != "-") + self._spelled(digits)
        start += f"{zero}*" if "." in digits else f"(?:{point}{zero}*)?"
        if not exponent:
            return f"{start}(?:{e}(?:{plus}|{minus}){zero}{{1,3}})?"
        sign, size = minus if exponent[0] == "-" else plus, exponent.lstrip("-")
        return f"{start}{e}{sign}{zero}{{0,{max(3 - len(size), 0)}}}{self._spelled(size)}"

    def _spelled(self, text: str) -> str:
        """Its two halves, unless one character, such as é or ß, spans the middle."""
        if len(text) <= 1:
            return text and self._class(text)
        middle = len(text) // 2
        ways = [self._spelled(text[:middle]) + self._spelled(text[middle:])]
        for start in range(max(middle - self._longest + 1, 0), middle):
            ways += [
                self._spelled(text[:start]) + self._class(part) + self._spelled(text[end:])
                for end in range(middle + 1, min(start + self._longest, len(text)) + 1)
                if (part := text[start:end]) in self._sources
            ]
        return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"

    def _class(self, text: str) -> str:
        """The characters that become this text."""
        if text == " ":
            return r"[\t-\r\x1c-\x1f\x85\pZ]"
        points = self._sources.get(text, set()) | ({ord(text)} if len(text) == 1 else set())
        escaped = (c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in map(chr, sorted(points)))
        return f"[{''.join(escaped)}]"
