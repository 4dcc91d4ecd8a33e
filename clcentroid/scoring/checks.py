"""Refusing a description that does not hold together, since a plugin may have written it."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed
from clcentroid.scoring.dates import PARTS, part_attribute
from clcentroid.scoring.inputs import ABSENT, Curve, Input
from clcentroid.scoring.links import Link, Number
from clcentroid.scoring.model import Description, Largest, Sum, Term, Tree

_PREDICTING = {"_distributions", "_classify", "_predict_numbers"}


def checked_description(model: Any) -> Description:
    """Of a trained classifier, to export."""
    name = model.name
    if not hasattr(model, "export_description"):
        raise ClcentroidError(
            f"{name} cannot be exported; cooperative, single, stepwise and j48 can, also as "
            "the base of sads, mads or psbml, and so can a plugin that has the method "
            "export_description"
        )
    for owner in type(model).__mro__:
        if "export_description" in vars(owner):
            break
        if own := _PREDICTING & vars(owner).keys():
            raise ClcentroidError(
                f"{name} cannot be exported: it has its own {min(own)}, "
                "but inherits export_description, which describes other predictions"
            )
    if texts := list(dict.fromkeys(a.text for a in model.header.attributes if a.text is not None)):
        raise ClcentroidError(
            f"this model counts the words of {listed(texts)}, and text cannot be exported"
        )
    description: Description = model.export_description()
    try:
        _check(description)
    except ValueError as fault:
        raise ClcentroidError(f"the description of {name} is wrong: {fault}") from None
    if isinstance(tree := description.scores, Tree) and not tree.tested:
        return replace(description, scores=Sum.constant(tree.scores[0]))  # one case for the targets
    return description


def _check(description: Description) -> None:
    """Raises a ValueError that names the fault."""
    _need(isinstance(description, Description), "it is not a Description")
    header, scores, link = description.header, description.scores, description.link
    _need(isinstance(scores, Sum | Tree), "the scores are neither a Sum nor a Tree")
    _need(isinstance(link, Link), "the link is of an unknown kind")
    parts = [*scores.inputs, *scores.terms] if isinstance(scores, Sum) else []
    _need(all(isinstance(one, Input | Term) for one in parts), "a step is of an unknown kind")
    for step in scores, *parts:
        for field in fields(step):
            if field.type in (Floats, Ints, Floats | None):
                is_array = isinstance(value := getattr(step, field.name), np.ndarray)
                _need(is_array or value is field.default, f"the {field.name} must be a NumPy array")
    bases = scores.bases if isinstance(scores, Tree) else []
    for base in bases:
        _check(base)
        _need(base.header.attributes == header.attributes, "a base has another header")
        _need(not isinstance(base.link, Number), "a base predicts a number")
    _need(set(scores.attributes) <= set(header.predictors), "an attribute is not a predictor")
    if isinstance(scores, Sum):
        _check_sum(scores, header)
    else:
        _check_tree(scores, header)
    numbers = [value for name, value in vars(link).items() if (name, value) != ("least", -np.inf)]
    _need(_is_finite([n or 0 for n in numbers]), "the link holds a number that is not finite")
    numeric = [index for index in header.predictors if header.attributes[index].is_numeric]
    _need(description.exposure in (None, *numeric), "the exposure is not a numeric predictor")
    is_number = isinstance(link, Number)
    _need(is_number == header.class_attribute.is_numeric, "the link does not fit the class")
    if is_number:
        _need(scores.count in (1, 2), "a number needs one score or two")
    else:
        classes, count = description.classes, header.num_classes
        are_all_given = description.labels is not None or scores.count == count
        fits = len(classes) == scores.count > 0 and _rises([-1, *classes, count])
        _need(are_all_given and fits, "the scores do not fit the classes")


def _check_sum(scores: Sum, header: Instances) -> None:
    _need(scores.sparse is None, "sparse inputs cannot be exported")
    for one in scores.inputs:
        _check_input(one, header)
    _need(bool(scores.inputs) == bool(scores.terms), "inputs and terms need each other")
    for term in scores.terms:
        is_sorted = (np.diff(term.owners) >= 0).all()
        has_all = np.array_equal(np.unique(term.owners), range(scores.count))
        _need(is_sorted and has_all, "a term's owners are not sorted, or lack a score")
        if not isinstance(term, Largest):
            _need(len(term.prototypes) == len(term.owners), "a prototype has no owner")
            _need(term.width > 0, "a prototype has no coordinates")
            _need(_is_finite(term.prototypes, term.gain), "a prototype or gain is not finite")
    shape = sum(one.lines for one in scores.inputs), sum(term.width for term in scores.terms)
    _need(scores.table.shape == shape, f"the table's shape is {scores.table.shape}, not {shape}")
    _need(_is_finite(scores.table, scores.biases), "the table or a bias is not finite")


def _check_input(one: Input, header: Instances) -> None:
    attribute = header.attributes[one.attribute]
    name = f"the input of {attribute.name!r}"
    if one.part:
        _need(one.part in PARTS and attribute.type == "date", f"{name} reads no part of a date")
        attribute = part_attribute(attribute, one.part)
    if isinstance(one, Curve):
        _need(attribute.is_numeric, f"{name} is a curve over labels")
        _need(one.lines > 1 and _rises(one.knots / 2), f"{name} needs two or more rising knots")
        _need(_is_finite(one.bounds, one.missing or 0), f"{name} has a position that is not finite")
        least, most = one.bounds
        _need(least <= 0 and most >= one.lines - 1, f"{name} has limits within its knots")
        return
    _need(attribute.is_numeric == (one.edges is not None), f"{name} needs edges only for a number")
    count = attribute.num_values + 1 if one.edges is None else len(one.edges) + 2
    _need(len(one.positions) == count, f"{name} needs {count} positions")
    if (edges := one.edges) is not None:
        _need(_is_finite(edges) and (edges[1:] >= edges[:-1]).all(), f"{name} has unsorted edges")
    is_inside = (one.positions >= 0) & (one.positions <= one.lines - 1)
    _need((is_inside | (one.positions == ABSENT)).all(), f"{name} has a position outside its lines")


def _check_tree(tree: Tree, header: Instances) -> None:
    fans, count = tree.child_counts, len(tree.child_counts)
    arrays = tree.attributes_tested, tree.values, tree.shares, tree.scores
    _need(all(len(array) == count for array in arrays), "the tree's arrays differ in length")
    is_tree = (fans >= 0).all() and fans.sum() + 1 == count
    _need(is_tree and (tree.parents < np.arange(count))[1:].all(), "the nodes do not form a tree")
    _need(_is_finite(tree.values, tree.shares, tree.scores[fans == 0]), "a node is not finite")
    asked = [index for index in tree.tested if index < 0]
    _need(asked == list(range(-len(tree.bases), 0)), "the tests do not fit the bases")
    counts = np.array([attribute.num_values for attribute in tree.testable(header)])
    labels = counts[tree.attributes_tested[fans > 0]]
    values = tree.values[fans > 0]
    wanted = np.where((labels > 0) & (values == -1), labels, 2)
    is_label = (values >= -1) & (values < labels) & (values % 1 == 0)
    fits = (fans[fans > 0] == wanted) & (is_label | (labels == 0))
    _need(fits.all(), "a node does not fit its attribute")


def _rises(numbers: ArrayLike) -> bool:
    return _is_finite(numbers) and bool((np.diff(numbers) > 0).all())


def _is_finite(*arrays: ArrayLike) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _need(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
