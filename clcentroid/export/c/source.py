"""One C file: a header comment, the constants, and the parts of parts.c that the model needs."""

import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.errors import ClcentroidError, quoted
from clcentroid.export.c.constants import COORDINATES, Arrays, bases_of, constant_bytes, constants
from clcentroid.export.job import Formula, Job
from clcentroid.scoring.dates import part_number
from clcentroid.scoring.inputs import Curve
from clcentroid.scoring.links import Number, Softmax, rounded
from clcentroid.scoring.model import Closeness, Description, Largest, Nearest, Sum, Tree, least_tied

# Integers that the code reads directly. Any other array is read through a macro.
_INDICES = re.compile("label_.*|nominals|characters|score_classes|curves|lookups|owned|nodes|tests")
_DEFINITION = re.compile(r"^#define (\w+)|^static .*?(\w+)[\[(]", re.MULTILINE)
_C_TYPES = {"float16": "uint16_t", "float32": "float", "float64": "double"}
_FUNCTIONS = {np.exp: "exp({})", np.log: "log({})", np.power: "pow({}, {})", np.abs: "fabs({})"}
_FUNCTIONS |= {np.rint: "rint({})", np.minimum: "fmin({}, {})"}
_FUNCTIONS |= {np.maximum: "({0} < {1} ? {1} : {0})"}
_LARGEST_FOR_FLOATS = 1000  # of the coordinates, times their effect on a score
_SPARE_BYTES = 64  # for a label's final stop, or the zeros that end a number
_PER_LINE = 10  # of an array's numbers
_QUANTILES = "quantiles(const double *values, double *quantiles)"


def c_source(job: Job, prefix: str = "model_") -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ClcentroidError(
            f"the prefix {quoted(prefix)} must be an ASCII letter, then letters, digits or _"
        )
    job.refuse_nul("C")
    declarations = [
        f"int {prefix}predict(const double *values, double *probabilities);",
        f"double {prefix}label_value(int attribute, const char *label);",
        f"const char *{prefix}class_name(int index);",
    ]
    if isinstance(job.link, Number):
        declarations = [f"double {prefix}predict(const double *values);", declarations[1]]
    declarations += [f"void {prefix}{_QUANTILES};"] * bool(job.spread)
    sections = [
        _comment(job, prefix, declarations, constant_bytes(job)),
        "#include <math.h>\n#include <stdint.h>",
        "\n".join(declarations),
    ]
    if job.threshold:
        sections.append(_defined(dict(zip(("SOUGHT", "THRESHOLD"), job.threshold, strict=True))))
    code = _quantile_code(job, job.spread) if job.spread else _code(job)
    return "\n\n".join([*sections, code.replace("$", prefix)]) + "\n"


def _quantile_code(job: Job, spread: Description) -> str:
    given = [f"values[{place}]" for place in range(len(job.header.predictors))]
    given.insert(job.header.class_index or 0, "number")
    found = job.quantiles_at(_formula("number"), _formula("spread"))
    lines = ["double number = $predict(values);", f"double all[] = {{{', '.join(given)}}};"]
    lines += ["double spread = answer_0(all);", *(f"*quantiles++ = {one};" for one in found)]
    function = _function(f"void ${_QUANTILES}", lines).removeprefix("static ")
    return "\n\n".join([_base_code(spread, 0), _code(job), function])


def _code(model: Description, is_base: bool = False) -> str:
    arrays, sections = constants(model, is_base), list[str]()
    if bases := bases_of(model):
        sections = [_base_code(base, number) for number, base in enumerate(bases)]
        end = len(model.header.predictors)
        asked = [f"if (place == {end + n}) return answer_{n}(values);" for n in range(len(bases))]
        signature = "double value_at(const double *values, long place)"
        sections.append(_function(signature, [*asked, "return values[place];"]))
    sections.append(_defined(_macros(model, arrays, is_base)))
    sections += [_array(name, array) for name, array in arrays.items()]
    return "\n\n".join([*sections, *map(str.strip, _functions(model, arrays, is_base))])


def _base_code(base: Description, number: int) -> str:
    """A model of its own, up to the function `answer`. C has no namespaces, so all that it defines
    gets its number.
    """
    code = re.sub(r" */\*.*?\*/", "", _code(base, is_base=True), flags=re.S)
    code = code.replace("double $predict", "static double answer")
    names = {macro or other for macro, other in _DEFINITION.findall(code)}
    code = re.sub(r"\w+", lambda word: word[0] + f"_{number}" * (word[0] in names), code)
    return f"/* Model {number}, whose answer is used below. */\n{code}"


def _defined(macros: dict[str, object]) -> str:
    return "\n".join(f"#define {name} {value}" for name, value in macros.items())


def _comment(job: Job, prefix: str, declarations: list[str], size: int) -> str:
    header, used = job.header, job.used
    takes = (
        f"It takes an array of {len(header.predictors)} doubles, with NAN for a missing value. "
        f"A label is given as its index from 0, which {prefix}label_value finds from the "
        "attribute's place in the array and the label's UTF-8 text; an unknown label gives "
        "NAN, or the index of the label for all others. A date is given in milliseconds since "
        "1970-01-01 UTC."
    )
    values = [
        f"values[{place}]  {job.about(index)}" + "; not used" * (index not in used)
        for place, index in enumerate(header.predictors)
    ]
    gives = "It returns the predicted number."
    if not isinstance(job.link, Number):
        gives = (
            f"It returns the index of {job.decision}. Unless probabilities is NULL, it fills "
            f"that array of {header.num_classes} doubles."
        )
    classes = [f"{code}  {label!r}" for code, label in enumerate(header.class_attribute.values)]
    needs = (
        f"The constants take {size:,} bytes. Nothing is allocated, and any number of threads may "
        "call it. Compile it as C99 with 64-bit doubles and without -ffast-math, and link with -lm."
    )
    text = job.comment(declarations, takes, values, gives, classes, needs)
    # A name must not end the comment, seem to start another, or hold a trigraph.
    text = re.sub(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?", r"\\\g<0>", text)
    return "/* " + textwrap.indent(text, "   ").lstrip() + "\n*/"


def _macros(model: Description, arrays: Arrays, is_base: bool) -> dict[str, object]:
    scores, link = model.scores, model.link
    macros: dict[str, object] = {"CLASSES": model.header.class_attribute.num_values}
    macros |= {"SCORES": scores.count, "COUNT(array)": "(long)(sizeof array / sizeof *array)"}
    if "nominals" in arrays:
        longest = max(map(len, arrays["label_text"].tobytes().split(b"\0")))
        macros["KEY_BYTES"] = longest + _SPARE_BYTES
    for name, array in arrays.items():
        if _INDICES.fullmatch(name):
            continue
        kind = "REAL" if name in COORDINATES else "double"
        entry, unit = f"({kind}){name}[i]", "1"
        if array.dtype == np.float16:
            entry, unit = f"half({name}[i])", f"0x1p{_half_exponent(array)}f"
        if name == "table":  # whose unit is multiplied in once for a whole line
            macros["TABLE_UNIT"], unit = unit, "1"
        macros[f"{name.upper()}(i)"] = f"({entry})" if unit == "1" else f"({entry} * {unit})"
    if isinstance(scores, Tree):
        # No more nodes wait their turn, even when missing values go down all branches.
        macros["MOST_PENDING"] = sum(int(max(scores.child_counts[n])) for n in scores.levels)
        macros["VALUE(i)"] = "value_at(values, i)" if scores.bases else "values[i]"
    else:
        macros |= {"WIDTH": scores.table.shape[1], "FARTHEST": Closeness.FARTHEST}
        # The rounding of floats might change a base's answer, and with it the whole prediction.
        macros["REAL"] = "float" if not is_base and _floats_suffice(model, scores) else "double"
    if isinstance(link, Number):
        stored = replace(link, offset=_formula("SCALING(0)"), unit=_formula("SCALING(1)"))
        each = [rounded(_formula(f"scores[{n}]"), link.resolution) for n in range(scores.count)]
        macros["LINK(scores)"] = rate = stored.numbers(each)
        if link.exposure is not None:
            size = f"values[{model.header.predictors.index(link.exposure)}]"
            macros["LINK(scores)"] = f"{rate} * ({size} > 0 && {size} < INFINITY ? {size} : NAN)"
    else:
        macros["ODDS(score, top)"] = link.odds(_formula("score"), _formula("top"))
        macros["CLASS_OF(s)"] = "score_classes[s]" if "score_classes" in arrays else "(s)"
    if is_base:
        macros["LEAST_TIED(top)"] = least_tied(_formula("top"))
    return macros


def _floats_suffice(model: Description, scores: Sum) -> bool:
    """They halve the time. Their rounding stays far below 0.0001 in a probability, unless the
    coordinates are large; a predicted number has no such scale, and always gets doubles.
    """
    has_limits = any(isinstance(one, Curve) and one.limits for one in scores.inputs)
    is_bounded = not (has_limits or any(isinstance(term, Nearest) for term in scores.terms))
    has_halves = scores.inputs and scores.table.dtype == np.float16
    if not (isinstance(model.link, Softmax) and has_halves and is_bounded):
        return False
    reach = np.maximum.reduceat(np.abs(scores.table), scores.starts[:-1]).sum(axis=0, dtype=float)
    effects = [own.max() * getattr(term, "gain", 1) for term, own in scores.by_term(reach)]
    return bool(np.abs(effects).sum() <= _LARGEST_FOR_FLOATS)


def _functions(model: Description, arrays: Arrays, is_base: bool) -> list[str]:
    """The parts of parts.c that are named after an array, or after a step that the model has."""
    text = Path(__file__).with_name("parts.c").read_text(encoding="utf-8")
    _, *pieces = re.split(r"^//// (.*)\n", text, flags=re.M)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    needed = {*arrays, *(array.dtype.name for array in arrays.values())}
    is_number = isinstance(model.link, Number)
    needed |= {"number" if is_number else "base" if is_base else "classes", "sum"}
    if not is_base:
        needed |= {"nominals" if "nominals" in arrays else "no nominals"}
    if isinstance(scores := model.scores, Sum):
        parts["sum"] = _sum_function(scores, arrays, model.header.predictors)
        needed |= {"closeness" if isinstance(t, Closeness) else "largest" for t in scores.terms}
    return [part for name, part in parts.items() if name in needed and part.strip()]


def _sum_function(scores: Sum, arrays: Arrays, predictors: list[int]) -> str:
    """A call for each term, so that the compiler knows each loop's length."""
    lines = ["REAL point[WIDTH] = {0};" if scores.inputs else "(void)values;"]
    if counts := [len(term.owners) for term in scores.terms if not isinstance(term, Largest)]:
        lines.append(f"REAL distances[{max(counts)}];")
    if scores.date_parts:
        count = len(predictors)
        lines.append(f"double dated[{count + len(scores.date_parts)}];")
        lines.append(f"for (long i = 0; i < {count}; i++) dated[i] = values[i];")
        for place, (index, part) in enumerate(scores.date_parts, count):
            formula = part_number(_formula(f"values[{predictors.index(index)}]"), part)
            lines.append(f"dated[{place}] = {formula}; /* {part} */")
        lines.append("values = dated;")
    lines += [f"add_{name}(point, values);" for name in ("curves", "lookups") if name in arrays]
    lines.append("for (int s = 0; s < SCORES; s++) scores[s] = BIASES(s);")
    first, gain = 0, 0
    for number, (term, (start, *_)) in enumerate(scores.by_term(range(scores.table.shape[1]))):
        if isinstance(term, Largest):
            lines.append(f"add_largest(scores, point + {start}, 1, {number}, 1);")
            continue
        count = len(term.owners)
        lines.append(f"measure(distances, point + {start}, {term.width}, {first}, {count});")
        if isinstance(term, Closeness):
            lines.append(f"add_closeness(scores, distances, {count}, {number}, GAINS({gain}));")
        else:
            lines.append(f"add_largest(scores, distances, -1, {number}, GAINS({gain}));")
        first, gain = first + term.prototypes.size, gain + 1
    return _function("void find_scores(double *scores, const double *values)", lines)


def _function(signature: str, lines: list[str]) -> str:
    body = textwrap.indent("\n".join(lines), "    ")
    return f"static {signature}\n{{\n{body}\n}}"


def _array(name: str, array: NDArray[Any]) -> str:
    kind = _C_TYPES.get(array.dtype.name, f"{array.dtype.name}_t")
    if _INDICES.fullmatch(name) and array.ndim == 2:
        shape = "[{}][{}]".format(*array.shape)
        items = ["{" + ", ".join(map(str, line)) + "}" for line in array.tolist()]
    else:
        shape, numbers = f"[{array.size}]", array.ravel()
        numbers = _half_bits(numbers) if array.dtype == np.float16 else numbers
        items = list(map(_hexadecimal if numbers.dtype.kind == "f" else str, numbers.tolist()))
    lines = (", ".join(items[i : i + _PER_LINE]) for i in range(0, len(items), _PER_LINE))
    return f"static const {kind} {name}{shape} = {{\n    " + ",\n    ".join(lines) + "\n};"


def _half_exponent(numbers: NDArray[Any]) -> int:
    """Of the unit. With 112 the bits would be the standard ones. A smaller unit turns tiny numbers,
    which trained tables are full of, from subnormal floats, which are slow, into normal ones.
    """
    return max(int(np.frexp(float(np.abs(numbers).max()))[1]) + 95, 102)


def _half_bits(numbers: NDArray[Any]) -> NDArray[Any]:
    wide = np.ldexp(numbers.astype(np.float64), -_half_exponent(numbers)).astype(np.float32)
    bits = wide.view(np.uint32)
    return bits >> 16 & 0x8000 | bits >> 13 & 0x7FFF


def _formula(text: str) -> Any:
    return Formula(_FUNCTIONS, _hexadecimal, text)


def _hexadecimal(number: float) -> str:
    """C does not promise to read a decimal fraction exactly."""
    return re.sub(r"\.?0*p", "p", number.hex())
