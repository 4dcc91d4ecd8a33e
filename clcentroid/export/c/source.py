"""One C file: a header comment, the constants, and the parts of parts.c that the model needs."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.errors import ClcentroidError, quoted
from clcentroid.export.c.constants import COORDINATES, Arrays, constants
from clcentroid.export.job import Job
from clcentroid.scoring import Closeness, Curve, Largest, Nearest, Number, Softmax, Sum, Tree

_INDICES = (
    *("label_text", "label_starts", "label_codes", "nominals", "characters", "score_classes"),
    *("curves", "lookups", "owned", "nodes", "tests"),
)
_C_TYPES = {"float16": "uint16_t", "float32": "float", "float64": "double", "bytes8": "char"}
_LONGEST_STRING = 4095  # that every C99 compiler takes
_LARGEST_FOR_FLOATS = 1000  # of the coordinates, times their effect on a score
_WIDTH = 100
_SPARE_BYTES = 64  # for a label's final stop, or the zeros that end a number


def c_source(job: Job, prefix: str = "model_") -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ClcentroidError(
            f"the prefix {quoted(prefix)} must be an ASCII letter, then letters, digits or _"
        )
    job.refuse_nul("C", job.labels)
    arrays = constants(job.description)
    _, *pieces = re.split(
        r"^//// (.*)\n", Path(__file__).with_name("parts.c").read_text(), flags=re.M
    )
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    if isinstance(job.scores, Sum):
        parts["sum"] = _sum_function(job.scores, arrays)
    sections = [
        _comment(job, prefix, sum(array.nbytes for array in arrays.values())),
        "#include <math.h>\n#include <stdint.h>",
        "\n".join(_declarations(job, prefix)),
        "\n".join(f"#define {name} {value}" for name, value in _macros(job, arrays).items()),
        *(_array(name, array) for name, array in arrays.items()),
        *(parts[name].replace("$", prefix).strip() for name in _needed_parts(job, arrays)),
    ]
    return "\n\n".join(sections) + "\n"


def _declarations(job: Job, prefix: str) -> list[str]:
    label_value = f"double {prefix}label_value(int attribute, const char *label);"
    if isinstance(job.link, Number):
        return [f"double {prefix}predict(const double *values);", label_value]
    predict = f"int {prefix}predict(const double *values, double *probabilities);"
    return [predict, label_value, f"const char *{prefix}class_name(int index);"]


def _comment(job: Job, prefix: str, size: int) -> str:
    header, used = job.header, set(job.scores.attributes)
    lines = [job.title, "", *(f"    {line}" for line in _declarations(job, prefix)), ""]
    lines += job.wrapped(
        f"It takes an array of {len(header.predictors)} doubles, with NAN for a missing value. "
        f"A label is given as its index from 0, which {prefix}label_value finds from the "
        "attribute's place in the array and the label's UTF-8 text; an unknown label gives "
        "NAN, or the index of the label for all others. A date is given in milliseconds since "
        "1970-01-01 UTC."
    )
    for place, index in enumerate(header.predictors):
        lines.append(
            f"    values[{place}]  {job.about(index)}" + "; not used" * (index not in used)
        )
    if isinstance(job.link, Number):
        lines += ["", "It returns the predicted number."]
    else:
        lines += ["", *job.wrapped(
            f"It returns the index of {job.decision}. Unless probabilities is NULL, it fills "
            f"that array of {header.num_classes} doubles."
        )]  # fmt: skip
        lines += [f"    {i}  {label!r}" for i, label in enumerate(header.class_attribute.values)]
    lines += ["", *job.wrapped(
        f"The constants take {size:,} bytes. Nothing is allocated, and any number of threads may "
        "call it. Compile it as C99 with 64-bit doubles and without -ffast-math, and link with -lm."
    )]  # fmt: skip
    # A name must not end the comment, seem to start another, or hold a trigraph.
    text = re.sub(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?", r"\\\g<0>", "\n".join(lines))
    return "/* " + textwrap.indent(text, "   ").lstrip() + "\n*/"


def _macros(job: Job, arrays: Arrays) -> dict[str, object]:
    scores, link = job.scores, job.link
    macros: dict[str, object] = {
        "CLASSES": job.header.class_attribute.num_values,
        "SCORES": scores.count,
    }
    for name in ("nominals", "characters", "curves", "lookups", "tests"):
        macros |= {name.upper(): len(arrays[name])} if name in arrays else {}
    if "nominals" in arrays:
        longest = max(map(len, arrays["label_text"].tobytes().split(b"\0")))
        macros |= {"KEYS": len(arrays["label_codes"]), "KEY_BYTES": longest + _SPARE_BYTES}
    for name, array in arrays.items():
        if name in _INDICES:
            continue
        kind = "REAL" if name in COORDINATES else "double"
        entry, unit = f"({kind}){name}[i]", "1"
        if array.dtype == np.float16:
            entry, unit = f"half({name}[i])", f"0x1p{_half_exponent(array)}f"
        if name == "table":  # whose unit is multiplied in once for a whole line
            macros["TABLE_UNIT"], unit = unit, "1"
        macros[f"{name.upper()}(i)"] = f"({entry})" if unit == "1" else f"({entry} * {unit})"
    if isinstance(scores, Tree):
        macros["MOST_PENDING"] = _most_pending(scores)
    else:
        macros |= {"WIDTH": scores.table.shape[1], "FARTHEST": Closeness.FARTHEST}
        macros["REAL"] = "float" if _floats_suffice(job, scores) else "double"
    if "lookups" in arrays:
        macros.setdefault("EDGES(i)", 0)
    if "curves" in arrays:
        plain = {"LEAST": 0, "MOST": "(curves[i][2] - 1)", "HAS_DEFAULT": 0, "DEFAULT": 0}
        for place, (name, value) in enumerate(plain.items()):
            stored = f"CURVE_LIMITS(4 * (i) + {place})"
            macros[f"{name}(i)"] = stored if "curve_limits" in arrays else value
    if isinstance(link, Number):
        step, most = float(link.resolution), link.LARGEST_LOGARITHM
        macros["ROUNDED(x)"] = f"(rint((x) / {step!r}) * {step!r})" if step else "(x)"
        macros["UNDONE(x)"] = f"exp(fmin(x, {most}))" if link.is_logarithmic else "(x)"
        least = float(link.least).hex()
        macros["RAISED(x)"] = f"(x < {least} ? {least} : x)" if link.least > -np.inf else "(x)"
    else:
        macros["CLASS_OF(s)"] = "score_classes[s]" if "score_classes" in arrays else "(s)"
    if job.threshold:
        macros |= {"SOUGHT": job.threshold.code, "THRESHOLD": job.threshold.probability}
    return macros


def _floats_suffice(job: Job, scores: Sum) -> bool:
    """They halve the time. Their rounding stays far below 0.0001 in a probability, unless the
    coordinates are large; a predicted number has no such scale, and always gets doubles.
    """
    if not (isinstance(job.link, Softmax) and scores.table.dtype == np.float16 and scores.inputs):
        return False
    if any(isinstance(one, Curve) and one.limits for one in scores.inputs):
        return False
    if any(isinstance(term, Nearest) for term in scores.terms):
        return False
    reach = np.maximum.reduceat(np.abs(scores.table), scores.first_lines).sum(axis=0, dtype=float)
    effects = [
        reach[first : first + term.width].max() * (1 if isinstance(term, Largest) else term.gain)
        for term, first in zip(scores.terms, scores.first_coordinates, strict=True)
    ]
    return bool(np.abs(effects).sum() <= _LARGEST_FOR_FLOATS)


def _most_pending(tree: Tree) -> int:
    """The nodes that wait their turn when a row of missing values goes down all branches."""
    waiting, parents = np.ones(len(tree.child_counts), np.int64), tree.parents
    for level in tree.levels[1:]:
        waiting[level] = (waiting + tree.child_counts - 1)[parents[level]]
    return int(waiting.max())


def _needed_parts(job: Job, arrays: Arrays) -> Iterator[str]:
    if any(array.dtype == np.float16 for array in arrays.values()):
        yield "half"
    yield "label value" if "nominals" in arrays else "no label value"
    if isinstance(job.scores, Tree):
        yield "tree" if "tests" in arrays else "leaf"
    else:
        wanted = {"table": "add line", "curves": "curves", "lookups": "lookups"}
        wanted["prototypes"] = "distances"
        yield from (part for array, part in wanted.items() if array in arrays)
        yield from dict.fromkeys(type(term).__name__ for term in job.scores.terms)
        yield "sum"
    if isinstance(job.link, Number):
        yield "predict number"
    else:
        yield from (type(job.link).__name__, "threshold" if job.threshold else "likeliest")
        yield from ("predict class", "class name")


def _sum_function(scores: Sum, arrays: Arrays) -> str:
    """A call for each term, so that the compiler knows each loop's length."""
    lines = ["REAL point[WIDTH] = {0};" if scores.inputs else "(void)values;"]
    if counts := [len(term.owners) for term in scores.terms if not isinstance(term, Largest)]:
        lines.append(f"REAL distances[{max(counts)}];")
    lines += [f"add_{name}(point, values);" for name in ("curves", "lookups") if name in arrays]
    lines.append("for (int s = 0; s < SCORES; s++) scores[s] = BIASES(s);")
    first, gain = 0, 0
    for number, (term, start) in enumerate(
        zip(scores.terms, scores.first_coordinates, strict=True)
    ):
        if isinstance(term, Largest):
            lines.append(f"add_largest(scores, point + {start}, {number});")
            continue
        count = len(term.owners)
        lines.append(f"measure(distances, point + {start}, {term.width}, {first}, {count});")
        if isinstance(term, Closeness):
            lines.append(f"add_closeness(scores, distances, {count}, {number}, GAINS({gain}));")
        else:
            lines.append(f"add_nearest(scores, distances, {number}, GAINS({gain}));")
        first, gain = first + term.prototypes.size, gain + 1
    body = textwrap.indent("\n".join(lines), "    ")
    return f"static void find_scores(double *scores, const double *values)\n{{\n{body}\n}}"


def _array(name: str, array: NDArray[Any]) -> str:
    kind = _C_TYPES.get(array.dtype.name, f"{array.dtype.name}_t")
    if name in _INDICES and array.ndim == 2:
        shape = "[{}][{}]".format(*array.shape)
        items = ["{" + ", ".join(map(str, line)) + "}," for line in array.tolist()]
    elif kind == "char":
        shape, items = f"[{array.size}]", _characters(array.tobytes())
    else:
        shape, numbers = f"[{array.size}]", array.ravel()
        numbers = _half_bits(numbers) if array.dtype == np.float16 else numbers
        # Hexadecimal, because C does not promise to read a decimal fraction exactly.
        spell = _hexadecimal if numbers.dtype.kind == "f" else str
        items = [f"{spell(number)}," for number in numbers.tolist()]
    return f"static const {kind} {name}{shape} = {{\n" + "\n".join(_filled(items)) + "\n};"


def _half_exponent(numbers: NDArray[Any]) -> int:
    """Of the unit. With 112 the bits would be the standard ones. A smaller unit turns tiny numbers,
    which trained tables are full of, from subnormal floats, which are slow, into normal ones.
    """
    return max(int(np.frexp(float(np.abs(numbers).max()))[1]) + 95, 102)


def _half_bits(numbers: NDArray[Any]) -> NDArray[Any]:
    wide = np.ldexp(numbers.astype(np.float64), -_half_exponent(numbers)).astype(np.float32)
    bits = wide.view(np.uint32)
    return bits >> 16 & 0x8000 | bits >> 13 & 0x7FFF


def _hexadecimal(number: float) -> str:
    return re.sub(r"\.?0*p", "p", number.hex())


def _characters(text: bytes) -> list[str]:
    """Strings that join up, each with its NUL; the compiler adds the last one's."""
    spelled = [
        chr(byte) if 32 <= byte < 127 and chr(byte) not in "\"'\\?" else f"\\{byte:03o}"
        for byte in text
    ]
    if len(text) > _LONGEST_STRING:
        return [f"'{character}'," for character in spelled]
    return [f'"{label}"' for label in re.split(r"(?<=\\000)", "".join(spelled[:-1]))]


def _filled(items: list[str]) -> Iterator[str]:
    line = "   "
    for item in items:
        if len(line) + len(item) >= _WIDTH and line.strip():
            yield line
            line = "   "
        line += " " + item
    yield line
