"""One column's name and type, and how its values are stored."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Mask
from clcentroid.errors import ClcentroidError, quoted

AttributeType = Literal["numeric", "nominal", "date", "string", "relational"]
Column = NDArray[Any]

MISSING_CODE = -1
DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"

# What stands for a missing value, in the type that the column is stored as.
MISSING_VALUES = {
    "numeric": np.array(np.nan),
    "date": np.array(np.nan),
    "nominal": np.array(MISSING_CODE, np.int32),
    "string": np.array(None),
    "relational": np.array(None),
}
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Attribute:
    """A column's declaration.

    | type       | stored as                          | missing |
    |------------|------------------------------------|---------|
    | numeric    | float64                            | NaN     |
    | date       | float64, milliseconds from 1970    | NaN     |
    | nominal    | int32, an index into `values`      | -1      |
    | string     | object, a str                      | None    |
    | relational | object, Instances of `attributes`  | None    |
    """

    name: str
    type: AttributeType = "numeric"
    values: tuple[str, ...] = ()
    date_format: str = DEFAULT_DATE_FORMAT
    attributes: tuple["Attribute", ...] = ()
    # On a string that is trained on as a bag of words, and on each count of a word: its name.
    text: str | None = field(default=None, repr=False)
    # What a CSV file showed and other rows may not: a date's order, such as "dmy", or a unit.
    spelling: str | None = field(default=None, repr=False, compare=False)
    # In a model's header: training saw no value or had no use for any, so they are passed over.
    is_empty: bool = field(default=False, repr=False, compare=False)
    # On labels that rise in the order of `values`, as those of an ordered category do.
    is_ordered: bool = field(default=False, repr=False, compare=False)
    # On a class of many numbers whose type nobody declared. The classifier has the last word.
    is_guessed: bool = field(default=False, repr=False, compare=False)
    # In a model's header: the numbers that took the place of infinite values in training.
    lower_bound: float | None = field(default=None, repr=False, compare=False)
    upper_bound: float | None = field(default=None, repr=False, compare=False)
    # In a model's header: the one of `values` that stands for all labels that it does not have.
    other: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))
        object.__setattr__(self, "attributes", tuple(self.attributes))
        texts = self.name, self.date_format, *self.values
        texts += tuple(text for text in (self.text, self.spelling) if text is not None)
        if not all(isinstance(text, str) for text in texts):
            raise ClcentroidError(f"attribute {self.name!r}: names and labels must be text")
        if _HALF_CHARACTER.search("".join(texts)):
            raise ClcentroidError(f"attribute {self.name!a} has text that is not valid Unicode")
        if self.type not in MISSING_VALUES:
            raise ClcentroidError(f"attribute {quoted(self.name)} has unknown type {self.type!r}")
        for bound in self.lower_bound, self.upper_bound:
            if not (bound is None or (isinstance(bound, float) and self.is_numeric)):
                raise ClcentroidError(f"attribute {quoted(self.name)} cannot be bound by {bound!r}")
        if len(self.codes) < len(self.values):
            label = quoted(Counter(self.values).most_common(1)[0][0])
            raise ClcentroidError(f"attribute {quoted(self.name)} declares the label {label} twice")

    @property
    def is_numeric(self) -> bool:
        """True for dates too, as in Weka."""
        return self.type in ("numeric", "date")

    @property
    def is_nominal(self) -> bool:
        return self.type == "nominal"

    @property
    def is_text(self) -> bool:
        """Whether training takes it as a bag of words."""
        return self.type == "string" and self.text is not None

    @property
    def num_values(self) -> int:
        return len(self.values)

    def value(self, index: int) -> str:
        return self.values[index]

    def index_of(self, label: str) -> int:
        """The label's position, or -1 if it is not declared."""
        return self.codes.get(label, MISSING_CODE)

    @property
    def other_code(self) -> int:
        """What a label that is not declared counts as."""
        return MISSING_CODE if self.other is None else self.index_of(self.other)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.values)}


Pair = tuple[Attribute, Column]


def missing_column(attribute: Attribute, rows: int) -> Column:
    """A column of the attribute's storage type in which every value is missing."""
    return np.full(rows, MISSING_VALUES[attribute.type])


def is_missing(column: Column) -> Mask:
    if column.dtype == object:
        return np.fromiter((value is None for value in column), bool, len(column))
    return np.isnan(column) if column.dtype.kind == "f" else column < 0


def as_floats(column: Column) -> NDArray[np.float64]:
    """Numbers as they are, and labels' indices as numbers, with NaN for a missing one."""
    return column if column.dtype == np.float64 else np.where(column < 0, np.nan, column)


def from_floats(attribute: Attribute, values: Column) -> Column:
    """The reverse of `as_floats`."""
    return codes_of(values) if attribute.is_nominal else values


def codes_of(floats: Column) -> Column:
    return np.nan_to_num(floats, nan=MISSING_CODE).astype(np.int32)


def require_type(target: Attribute, kind: str, subject: str, advice: str = "") -> None:
    """For a `subject` that has a meaning only with a class of this kind."""
    if target.is_nominal != (kind == "nominal"):
        fault = f"{quoted(target.name)} is {target.type}"
        raise ClcentroidError(f"{subject} needs a {kind} class, but {fault}{advice}")


def labels_of(attribute: Attribute, codes: Column) -> NDArray[np.object_]:
    """The label for each code, None for a missing one."""
    return np.array([*attribute.values, None], object).take(codes)
