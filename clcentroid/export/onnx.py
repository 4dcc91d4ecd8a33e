"""The target ONNX, in standard operators and double precision.

An attribute is rows × 1 doubles, with a label as its index. The scores are rows × scores.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from importlib.metadata import version
from itertools import count, pairwise
from operator import add
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.export.c.constants import narrowest
from clcentroid.export.job import Job
from clcentroid.export.spellings import WIDE, WIDE_SHIFT, Key, Tables, label_tables, replacements
from clcentroid.scoring.dates import part_number
from clcentroid.scoring.inputs import LARGEST_NUMBER, Input, Lookup
from clcentroid.scoring.links import Number, rounded
from clcentroid.scoring.model import Description, Tree, least_tied

_OPSETS = {"": 20, "ai.onnx.ml": 2}
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 1  # of a protocol buffer
_TYPES = "uint8", "float16", "float32", "float64"
_FEW_BOUNDS = 64  # that are each compared with the value; more are searched in two rounds
_UNDECIDED = -2  # in the place of a label's index
_KEYS_AT_ONCE = 63  # a pattern for each bit of their number; a long one would exceed RE2's memory

# For NumPy's functions. Any other has the same name in ONNX, with a capital.
_OPERATORS = {"subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul"}
_OPERATORS |= {"negative": "Neg", "absolute": "Abs", "power": "Pow", "rint": "Round"}
_OPERATORS |= {"minimum": "Min", "maximum": "Max", "isnan": "IsNaN"}
_OPERATORS |= {"bitwise_and": "And", "bitwise_or": "Or", "bitwise_xor": "Xor"}

Values = Mapping[Any, Any]  # a `Tensor` for each attribute


class Graph:
    """Built by calls, each of which adds a node and gives its result."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (name for number in count(1) if (name := f"_{number}") not in taken)

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> Any:
        names = [(one if isinstance(one, Tensor) else self._constant(one)).name for one in inputs]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return Tensor(self, output)

    def only_if(self, condition: Any, then: Callable[[], Any], otherwise: Any) -> Any:
        """The nodes that `then` adds run only where the condition holds."""
        branches, outer = {}, self.nodes
        for name, branch in ("then_branch", then), ("else_branch", lambda: otherwise):
            self.nodes = []
            result = _declared(self("Identity", branch()).name, TensorProto.DOUBLE, 1)
            branches[name] = helper.make_graph(self.nodes, next(self._names), [], [result])
        self.nodes = outer
        return self("If", condition, **branches)

    def _constant(self, values: Any) -> Any:
        """An array of floats is stored in the narrowest type that holds it, for a small file."""
        given = np.asarray(values)
        array = narrowest(given, _TYPES) if given.dtype.kind == "f" and given.ndim else given
        self.constants.append(numpy_helper.from_array(array, name := next(self._names)))
        is_narrow = given.dtype.kind == "f" and array.dtype != np.float64
        return Tensor(self, name).cast() if is_narrow else Tensor(self, name)


@dataclass(eq=False)
class Tensor(NDArrayOperatorsMixin):
    """A stand-in for an array of doubles or truths. What NumPy computes from it adds nodes."""

    graph: Graph
    name: str

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **_: Any) -> Any:
        operator = _OPERATORS.get(ufunc.__name__, ufunc.__name__.title())
        if method == "reduceat":
            groups = (self[first:end] for first, end in pairwise([*operands[1], 2**62]))
            return self.graph("Concat", *(g.then(f"Reduce{operator}", [0]) for g in groups), axis=0)
        return self.graph(operator, *map(_as_doubles, operands))

    def __array_function__(self, function: Any, types: Any, operands: Any, _: Any) -> Any:
        if function is np.einsum:
            return self.graph("Einsum", *operands[1:], equation=operands[0])
        return self.__array_ufunc__(function, "__call__", *operands)

    def __getitem__(self, lines: slice) -> Any:
        return self.then("Slice", [lines.start], [lines.stop])

    def then(self, operator: str, *others: Any, **attributes: Any) -> Any:
        return self.graph(operator, self, *others, **attributes)

    def cast(self, kind: int = TensorProto.DOUBLE) -> Any:
        return self.then("Cast", to=kind)

    def pick(self, table: Any) -> Any:
        """For each row, the entry or the line of the table with this number."""
        index = self if np.ndim(table) == 1 else self.then("Reshape", [-1])
        return self.graph("Gather", _as_doubles(table), index.cast(TensorProto.INT64))


def _as_doubles(one: Any) -> Any:
    is_whole = not isinstance(one, Tensor) and np.asarray(one).dtype.kind in "iu"
    return np.asarray(one, float) if is_whole else one


def onnx_model(job: Job) -> bytes:
    is_number = isinstance(job.link, Number)
    outputs = [_declared(name, TensorProto.DOUBLE, 1) for name in ("value", *dict(job.quantiles))]
    gives = "value, the predicted number, as doubles of shape [rows, 1]"
    if not is_number:
        shares = _declared("probabilities", TensorProto.DOUBLE, job.header.num_classes)
        outputs = [_declared("label", TensorProto.STRING), shares]
        gives = (
            f"label, which is {job.decision}, and probabilities, as doubles of shape "
            "[rows, classes]. The metadata has the classes' labels in that order, as JSON"
        )
    taken = _inputs(job, [output.name for output in outputs])
    inputs = [
        _declared(one.name, TensorProto.STRING if one.is_nominal else TensorProto.DOUBLE, 1)
        for one in taken.values()
    ]
    graph = Graph({one.name for one in inputs})
    values = {index: _value(Tensor(graph, one.name), one) for index, one in job.used.items()}
    results = (_numbers if is_number else _classes)(job, values, Tensor(graph, inputs[0].name))
    for result, output in zip(results, outputs, strict=True):
        result.then("Identity", output=output.name)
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


def _declared(name: str, kind: int, *columns: int) -> ValueInfoProto:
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


def _numbers(job: Job, values: Values, any_input: Tensor) -> list[Any]:
    """The predicted one, and then any quantiles."""

    def number(model: Description, values: Values) -> Any:
        assert isinstance(model.link, Number)
        scores: Any = rounded(_scores(model, values, any_input), model.link.resolution)
        each = [scores.then("Slice", [n], [n + 1], [1]) for n in range(model.scores.count)]
        rate, size = model.link.numbers(each), values.get(model.exposure)
        return rate if size is None else rate * (size + np.log(size) * 0)  # NaN unless above 0

    predicted = number(job, values)
    spread = job.spread and number(job.spread, {**values, job.header.class_index: predicted})
    return [predicted, *job.quantiles_at(predicted, spread)]


def _classes(job: Job, values: Values, any_input: Tensor) -> list[Any]:
    """The label, and the probabilities."""
    assert not isinstance(job.link, Number)
    scores, labels = _scores(job, values, any_input), job.header.class_attribute.values
    odds = job.link.odds(scores, scores.then("ReduceMax", [1]))
    columns = np.full(len(labels), len(job.classes))  # a class without a score takes an added 0
    columns[job.classes] = range(len(job.classes))
    padded = (odds / odds.then("ReduceSum", [1])).then("Pad", [0, 0, 0, 1])
    shares = padded.then("Gather", columns, axis=1)
    if job.threshold is None:
        code = scores.then("ArgMax", axis=1, keepdims=0).pick(job.classes)
    else:
        sought, least = job.threshold
        others: Any = np.where(np.arange(len(labels)) == sought, -1, shares)
        is_below = shares.then("Gather", sought, axis=1) < least
        code = np.where(is_below, others.then("ArgMax", axis=1, keepdims=0).cast(), sought)
    return [code.pick(np.array(labels, object)), shares]


def _scores(model: Description, values: Values, any_input: Tensor) -> Any:
    if isinstance(scores := model.scores, Tree):
        bases = enumerate(scores.bases, -len(scores.bases))
        answers = {index: _answer(base, _scores(base, values, any_input)) for index, base in bases}
        return _tree(scores, model.header, {**values, **answers})
    if not scores.inputs:
        return any_input.graph("Expand", scores.biases.astype(float), any_input.then("Shape"))
    lines = (_line(one, values[one.attribute], own) for one, own in scores.by_input(scores.table))
    found: Any = scores.scores_at(reduce(add, lines).then("Transpose"))
    return found.then("Transpose")


def _answer(base: Description, scores: Any) -> Any:
    is_behind = scores < least_tied(scores.then("ReduceMax", [1]))
    return is_behind.cast().then("ArgMin", axis=1).pick(base.classes)


def _line(one: Input, value: Any, lines: Floats) -> Any:
    """What an input adds to the point: rows × coordinates."""
    value = part_number(value, one.part) if one.part else value
    pieces, is_missing = one.pieces(), np.isnan(value)
    value = np.minimum(np.maximum(np.where(is_missing, 0, value), -LARGEST_NUMBER), LARGEST_NUMBER)
    is_label = isinstance(one, Lookup) and one.edges is None
    place = value if is_label else _count_below(pieces.ends[1:], value)
    piece: Any = np.where(is_missing, 0, place + 1)
    line, share = piece.pick(pieces.lines), piece.pick(pieces.shares)
    low = line.pick(table := pieces.padded(lines))
    if not isinstance(one, Lookup):
        share += (value / 2 - piece.pick(pieces.anchors)) / piece.pick(pieces.widths)
    elif not pieces.shares.any():
        return low
    return low + share * (line.pick(table[1:]) - low)


def _count_below(bounds: Floats, value: Any) -> Any:
    """How many of the sorted bounds are less than the value. The last is infinite."""

    def below(among: Any) -> Any:
        return (value > among).cast().then("ReduceSum", [1])

    if len(bounds) <= _FEW_BOUNDS:
        return below(bounds)
    size = int(len(bounds) ** 0.5)
    blocks = np.pad(bounds, (0, -len(bounds) % size), "edge").reshape(-1, size)
    block = below(blocks[:, -1])
    return block * size + below(block.pick(blocks))


def _tree(tree: Tree, header: Instances, values: Values) -> Any:
    """Level by level, the weight with which each row reaches each node."""
    first, *others = (values[index] for index in tree.tested)
    attributes = first.then("Concat", *others, axis=1)
    parents, (relations, splits) = tree.parents, tree.branches(header)
    tested = np.searchsorted(tree.tested, tree.attributes_tested[parents])
    weights: Any = None
    scores = []
    for above, level in pairwise(tree.levels):
        value = attributes.then("Gather", tested[level], axis=1)
        split, relation = splits[level], relations[level]
        # By the order of RELATIONS: not above, above, equal, not equal.
        holds = ((value > split) & (relation < 2)) | ((value == split) & (relation >= 2))
        passes = holds ^ np.isin(relation, (0, 3))
        factors = np.where(np.isnan(value), tree.shares[level], passes.cast())
        if weights is not None:
            factors *= weights.then("Gather", parents[level] - above.start, axis=1)
        weights = factors
        if len(leaves := np.flatnonzero(tree.child_counts[level] == 0)):
            scores.append(weights.then("Gather", leaves, axis=1) @ tree.scores[level][leaves])
    return reduce(add, scores)


def _value(given: Tensor, attribute: Attribute) -> Any:
    """A label becomes its index, or NaN. The exact labels are tried first."""
    if not attribute.is_nominal:
        return given
    exact = attribute.codes | {"": MISSING_CODE}
    table = {"keys_strings": list(exact), "values_int64s": list(exact.values())}
    codes = given.then(
        "LabelEncoder", domain="ai.onnx.ml", default_int64=_UNDECIDED, **table
    ).cast()
    has_others = codes.then("ReduceMin") == _UNDECIDED
    found = given.graph.only_if(has_others, lambda: _by_spelling(given, attribute, codes), codes)
    return np.where(found < 0, np.nan, found)


def _by_spelling(given: Tensor, attribute: Attribute, codes: Any) -> Any:
    """Decides the other rows. ONNX cannot change a text, so each key becomes a pattern."""
    text = (codes == _UNDECIDED).then("Where", given, np.array("", object))
    tables = label_tables(attribute.values, attribute.other_code)
    for key in sorted(tables.keys() - {Key.EXACT}):
        patterns, entries = _Patterns(tables, key), list(tables[key].items())
        for first in range(0, len(entries), _KEYS_AT_ONCE):
            texts, indices = zip(*entries[first : first + _KEYS_AT_ONCE], strict=True)
            own, bits = list(map(patterns.of_key, texts)), []
            for bit in range(len(own).bit_length()):  # of the matching key's number, from 1
                pattern = patterns.whole(one for n, one in enumerate(own, 1) if n >> bit & 1)
                bits.append(text.then("RegexFullMatch", pattern=pattern).cast() * 2**bit)
            found = reduce(add, bits).pick([_UNDECIDED, *indices])
            codes = np.where(codes == _UNDECIDED, found, codes)
    return np.where(codes == _UNDECIDED, attribute.other_code, codes)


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
