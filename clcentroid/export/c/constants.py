"""The constant arrays of a model's C export, in narrow types that hold them exactly."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.arrays import offsets
from clcentroid.export.spellings import Key, label_tables, replacements
from clcentroid.scoring.inputs import ABSENT, Curve
from clcentroid.scoring.links import Number
from clcentroid.scoring.model import Description, Prototypes, Sum, Tree

_TYPES = ("uint8", "int8", "uint16", "int16", "float16", "float32", "float64")
_INDEX_TYPES = ("uint8", "uint16", "uint32")

COORDINATES = ("table", "prototypes")

Arrays = dict[str, NDArray[Any]]


def bases_of(description: Description) -> Sequence[Description]:
    return description.scores.bases if isinstance(description.scores, Tree) else []


def constant_bytes(description: Description, is_base: bool = False) -> int:
    """The size of all the arrays in the C export, with the labels' text."""
    own = sum(array.nbytes for array in constants(description, is_base).values())
    others = filter(None, [*bases_of(description), description.spread])
    return own + sum(constant_bytes(other, is_base=True) for other in others)


def constants(description: Description, is_base: bool = False) -> Arrays:
    """By their names in C, without any that would be empty. A tree reads labels for its bases."""
    scores, link = description.scores, description.link
    places = {index: place for place, index in enumerate(description.header.predictors)}
    arrays = {} if is_base else _label_arrays(description, places)
    if isinstance(scores, Sum):
        end = description.header.num_attributes  # the parts of dates follow as further values
        places |= {end + number: len(places) + number for number in range(len(scores.date_parts))}
        arrays |= _sum_arrays(scores.unfolded(end), places)
        for name in COORDINATES:
            if arrays[name].dtype == np.float16 and not description.is_compact:
                arrays[name] = arrays[name].astype(np.float32)  # C has to unpack halves bit by bit
    else:
        arrays |= _tree_arrays(scores, description, places)
    if isinstance(link, Number):
        arrays["scaling"] = _numbers([link.offset, link.unit])
    elif scores.count < description.header.num_classes:
        arrays["score_classes"] = _indices(description.classes)
    return {name: array for name, array in arrays.items() if array.size}


def _label_arrays(description: Description, places: dict[int, int]) -> Arrays:
    """The classes' labels, then each table's sorted keys, then what replaces some characters."""
    attributes = description.header.attributes
    nominal = [index for index in description.attributes if attributes[index].is_nominal]
    tables = [label_tables(attributes[i].values, attributes[i].other_code) for i in nominal]
    texts = list(description.header.class_attribute.values)
    lines, codes, characters = [], list[int](), []
    for index, own in zip(nominal, tables, strict=True):
        for key, table in own.items():
            lines.append((places[index], int(key), len(codes), len(table)))
            codes += [code + 1 for code in table.values()]
            texts += table
        if (other := attributes[index].other_code) >= 0:
            lines.append((places[index], len(Key), other, 0))  # OTHER in parts.c
    for is_folded in False, True:
        if needing := [own for own in tables if is_folded or Key.PLAIN in own]:
            for point, text in replacements(needing, is_folded).items():
                characters.append(2 * point + is_folded)
                texts.append(text)
    encoded = [text.encode() + b"\0" for text in texts]
    return {
        "label_text": np.frombuffer(b"".join(encoded), np.uint8),
        "label_starts": _indices(offsets(list(map(len, encoded)))),
        "label_codes": _indices(codes),
        "nominals": _indices(lines),
        "characters": _indices(characters),
    }


def _sum_arrays(scores: Sum, places: dict[int, int]) -> Arrays:
    curves, lookups, curve_lines, lookup_lines = [], [], [], []
    for one, first in zip(scores.inputs, scores.starts[:-1], strict=True):
        place = places[one.attribute]
        if isinstance(one, Curve):
            curves.append(one)
            curve_lines.append((place, first, one.lines))
        else:
            lookups.append(one)
            lookup_lines.append((place, first, len(one.positions), one.edges is not None))
    has_limits = any(one.limits or one.missing is not None for one in curves)
    limits = [(*one.bounds, one.missing not in (None, ABSENT), one.missing or 0) for one in curves]
    sets = [term for term in scores.terms if isinstance(term, Prototypes)]
    return {
        "curves": _indices(curve_lines),
        "knots": _joined(one.knots for one in curves),
        "curve_limits": _numbers(limits if has_limits else []),
        "lookups": _indices(lookup_lines),
        "positions": _joined(one.positions for one in lookups),
        "edges": _joined(one.edges for one in lookups if one.edges is not None),
        "table": _numbers(scores.table),
        # A coordinate of all of a term's prototypes lies together, which compilers vectorise.
        "prototypes": _joined(term.prototypes.T for term in sets),
        "gains": _numbers([term.gain for term in sets]),
        "owned": _indices([np.bincount(term.owners) for term in scores.terms]),
        "biases": _numbers(scores.biases),
    }


def _tree_arrays(tree: Tree, description: Description, places: dict[int, int]) -> Arrays:
    """Equal leaves share their scores. The answers of bases count as values after the last."""
    end = len(places) + len(tree.bases)
    attributes = tree.testable(description.header)
    is_leaf = tree.child_counts == 0
    scores, score_lines = np.unique(tree.scores[is_leaf], axis=0, return_inverse=True)
    tested = tree.attributes_tested[~is_leaf].tolist()
    label_counts = [attributes[index].num_values for index in tested]
    links = np.empty(len(is_leaf), np.intp)
    links[is_leaf], links[~is_leaf] = len(tested) + score_lines.ravel(), range(len(tested))
    lines = [
        [places[index] if index >= 0 else end + index for index in tested],
        label_counts,
        tree.first_children[~is_leaf],
        tree.child_counts[~is_leaf],
    ]
    return {
        "leaves": _numbers(scores),
        "nodes": _indices(links),
        "tests": _indices(np.transpose(lines)),
        "splits": _numbers(tree.values[~is_leaf]),
        "shares": _numbers(tree.shares),
    }


def _joined(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
    return _numbers(np.concatenate([[], *parts], axis=None))


def _numbers(values: ArrayLike) -> NDArray[Any]:
    return narrowest(np.asarray(values, np.float64), _TYPES)


def _indices(values: ArrayLike) -> NDArray[Any]:
    return narrowest(np.asarray(values, np.int64), _INDEX_TYPES)


def narrowest(values: NDArray[Any], types: Iterable[str]) -> NDArray[Any]:
    """In the first of these types that holds them exactly."""
    with np.errstate(over="ignore", invalid="ignore"):
        return next(cast for kind in types if np.array_equal(cast := values.astype(kind), values))
