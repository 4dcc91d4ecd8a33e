"""What data a classifier can learn from, and the checks that follow from that."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.data import limits
from clcentroid.data.checks import point_out_dates, point_out_sentinels, with_empty_marked
from clcentroid.data.columns.attribute import Attribute, Column, is_missing, require_type
from clcentroid.data.columns.values import format_column
from clcentroid.data.interop.classes import class_column, quantity_of
from clcentroid.data.interop.frames import as_labels
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where, is_sparse, made_dense, replaced
from clcentroid.data.table.words import looks_like_text
from clcentroid.errors import ClcentroidError, is_first_notice, listed, log, quoted, require

_DENSE_BYTES = 24  # for each value: the table's own, and a classifier's working copies
_DENSE_CELLS_AT_ONCE = 1 << 24  # in predicting


@dataclass(frozen=True)
class Capabilities:
    """Nothing is assumed. Data beyond these is refused before the classifier sees it."""

    numeric: bool = False  # dates too
    nominal: bool = False
    missing_values: bool = False
    weights: bool = False
    idle_rows: bool = False  # wants to see rows of unknown class or zero weight as well
    nominal_class: bool = True
    numeric_class: bool = False  # a regressor
    sparse: bool = False  # takes sparse data as it is held; for others it is made dense first

    @property
    def class_kinds(self) -> str:
        return " or ".join(["nominal"] * self.nominal_class + ["numeric"] * self.numeric_class)

    def __str__(self) -> str:
        words = {
            "numeric attributes": self.numeric,
            "nominal attributes": self.nominal,
            "missing values": self.missing_values,
            "row weights": self.weights,
        }
        return ", ".join(word for word, able in words.items() if able) or "nothing"


def is_usable(attribute: Attribute) -> bool:
    """String and relational attributes are carried along, but no classifier is given them."""
    return attribute.is_numeric or attribute.is_nominal


def with_settled_class(data: Instances, *able: Capabilities) -> Instances:
    """A class whose type was guessed gets the one that classifiers so `able` are to predict."""
    if data.class_index is None or not data.class_attribute.is_guessed:
        return data
    kinds = any(one.nominal_class for one in able), any(one.numeric_class for one in able)
    return replaced(data, {data.class_index: _settled_class(data, *kinds)})


def _settled_class(data: Instances, labels: bool, numbers: bool) -> tuple[Attribute, Column]:
    guess, column = data.class_attribute, data.classes
    target, name = replace(guess, is_guessed=False), quoted(guess.name)
    if not numbers:
        target, column = (target, column) if target.is_nominal else as_labels(target, column)
        if is_first_notice(guess, "labels"):
            log.warning(
                f"{data.source}: the class {name} has {target.num_values} different numbers, and "
                "each is taken for a label; cooperative can predict it as a number"
            )
        return target, column
    if target.is_numeric:
        return target, column
    if not labels:
        return class_column(target.name, format_column(target, column), numeric=True)
    if quantity := quantity_of(target, column):
        return quantity
    word = target.name if target.name.isidentifier() else data.given_names().index(target.name) + 1
    raise ClcentroidError(
        f"{data.source}: the class {name} has {target.num_values:,} different numbers, which may "
        f"be a quantity or codes; give --numeric {word} to predict a number, or --nominal {word} "
        "to predict a label (in Python, numeric= or nominal= of load, or numeric_class= of "
        "Instances.from_frame)"
    )


def usable_part(data: Instances, capabilities: Capabilities, name: str) -> Instances:
    """The attributes that the classifier `name` is given, once they are found fit for it."""
    check_class(data, capabilities, name)
    if unused := [attribute.name for attribute in data.attributes if not is_usable(attribute)]:
        log.warning("string and relational attributes are left out of training: %s", listed(unused))
    _point_out_text(data)
    kept = [index for index, attribute in enumerate(data.attributes) if is_usable(attribute)]
    usable = with_empty_marked(data.select(kept) if unused else data)
    check_rows(usable, capabilities, name)
    point_out_sentinels(usable)
    point_out_dates(usable)
    warn_about_class(data)
    if capabilities.sparse or not is_sparse(usable):
        return usable
    limits.check_memory(
        len(usable) * usable.num_attributes * _DENSE_BYTES,
        f"{data.source} is sparse, but {name} needs all the values of its {len(usable):,} rows "
        f"and {usable.num_attributes:,} attributes, which",
        "use cooperative, which takes sparse data as it is, or fewer rows or attributes",
    )
    return made_dense(usable)


def parts_to_predict(data: Instances, capabilities: Capabilities) -> Iterator[Instances]:
    """All rows at once, unless they must be made dense."""
    if capabilities.sparse or not is_sparse(data):
        return iter([data])
    step = max(_DENSE_CELLS_AT_ONCE // data.num_attributes, 1)
    return (made_dense(data[first : first + step]) for first in range(0, len(data) or 1, step))


def check_rows(data: Instances, capabilities: Capabilities, name: str, before: int = 0) -> None:
    """Refuse values that `name` cannot train on. In their file, the rows follow `before` others."""
    _refuse_infinite_class(data, before)
    check_values(data, capabilities, name)
    if not capabilities.weights and not np.isin(data.weights, (0, 1)).all():
        raise ClcentroidError(f"{data.source} has row weights, which {name} cannot use")


def labelled_rows(data: Instances) -> Ints:
    """The positions of the rows with a known class and a weight above 0."""
    return np.flatnonzero(~is_missing(data.classes) & (data.weights > 0))


def training_rows(data: Instances, capabilities: Capabilities) -> Instances:
    check_row_counts(len(data), len(rows := labelled_rows(data)), data.source)
    return data if capabilities.idle_rows or len(rows) == len(data) else data[rows]


def check_row_counts(rows: int, labelled: int, source: str) -> None:
    if not rows:
        raise ClcentroidError(f"{source} has no rows to train on")
    if not labelled:
        raise ClcentroidError(f"{source} has no rows with a known class and a weight above 0")


def check_values(data: Instances, capabilities: Capabilities, name: str) -> None:
    if capabilities.numeric and capabilities.nominal and capabilities.missing_values:
        return
    with_gaps = set() if capabilities.missing_values else set(attributes_where(data, np.isnan))
    for index in data.predictors:
        attribute = data.attributes[index]
        takes_type = capabilities.numeric if attribute.is_numeric else capabilities.nominal
        if index in with_gaps or not takes_type:
            fault = "has missing values" if takes_type else f"is {attribute.type}"
            subject = f"{data.source}: attribute {quoted(attribute.name)}"
            raise ClcentroidError(f"{subject} {fault}, which {name} cannot handle")


def check_class(data: Instances, capabilities: Capabilities, name: str) -> None:
    """Refuse a kind of class that `name` cannot predict, and say what to do instead."""
    require(data, Instances, "the data")
    target = data.class_attribute
    taken = {"nominal": capabilities.nominal_class, "numeric": capabilities.numeric_class}
    if taken.get(target.type):
        return
    remedies = ["use cooperative to predict numbers"] * (target.type == "numeric")
    remedies.append("choose another class with -c")
    arguments = ["class_attribute"]
    for kind, values in ("nominal", "labels"), ("numeric", "numbers"):
        if taken[kind]:
            remedies.append(f"make its values {values} with --{kind}")
            arguments.append(kind)
    raise ClcentroidError(
        f"{data.source}: the class attribute {quoted(target.name)} is {target.type}, but {name} "
        f"needs a {capabilities.class_kinds} one; {', or '.join(remedies)} "
        f"(in Python, {' or '.join(arguments)})"
    )


def require_class(data: Instances) -> None:
    """Refuse a class that no classifier could learn, or be tested on."""
    check_class(data, Capabilities(numeric_class=True), "a classifier")
    _refuse_infinite_class(data)


def _refuse_infinite_class(data: Instances, before: int = 0) -> None:
    if (is_infinite := np.isinf(data.classes)).any():
        place = f"{quoted(data.class_attribute.name)} in row {before + is_infinite.argmax() + 1}"
        raise ClcentroidError(f"{data.source}: cannot use the infinite value of {place}")


def require_nominal_class(data: Instances, name: str) -> None:
    """For what has no meaning in a regression. `name` says what that is."""
    require_class(data)
    require_type(data.class_attribute, "nominal", name)


def warn_about_class(data: Instances, missing: int = 0, rows: int = 0) -> None:
    """Before training, so that the user can stop a fit. For a header, give its rows' counts."""
    missing += int(np.count_nonzero(is_missing(data.classes)))
    if (target := data.class_attribute).is_numeric and missing:
        log.warning(
            f"{data.source}: the class {quoted(target.name)} is missing in {missing} of "
            f"{rows + len(data)} rows, which are left out of training",
            extra={"topic": f"missing classes in {data.source}"},
        )


def _point_out_text(data: Instances) -> None:
    """Once for a table, however many folds and base classifiers are trained on it."""
    for index, attribute in enumerate(data.attributes):
        if attribute.is_numeric or index == data.class_index:
            continue
        strings = data.columns[index] if attribute.type == "string" else None
        if looks_like_text(attribute, len(data), strings) and is_first_notice(attribute):
            name = quoted(attribute.name)
            fate = "each value is taken for a label" if strings is None else "is not trained on"
            log.warning(
                f"{data.source}: {name} looks like free text, and {fate}; to learn from its "
                f"words, give --text {shlex.quote(attribute.name)} (in Python, text=[{name}])"
            )
