"""Checks of the training data: empty columns, sentinels, unread dates, identifiers and leaks.

The last two are looked for in a sample, and only among the columns that are held dense.
"""

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members
from clcentroid.data.columns.attribute import Attribute, Column, as_floats, is_missing
from clcentroid.data.columns.dates import MONTHS
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where, dense_columns, is_sparse, replaced
from clcentroid.data.table.words import looks_like_text
from clcentroid.errors import is_first_notice, is_silenced, listed, log, quoted

# What programs and surveys write for "no answer": 99, -999, 9998, 9999.99, and the limits of types.
_USUAL_CODES = np.array(
    [10.0**digits - less for digits in range(2, 16) for less in (1, 2, 0.1, 0.01)]
    + [2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
)
_CODE_GAP, _ANY_GAP = 3, 100  # from the other values, in multiples of their range
_MOST_CODES = 2  # at each end
_CUTS = sorted(np.ndindex(_MOST_CODES + 1, _MOST_CODES + 1), key=sum, reverse=True)[:-1]
_FEW_ROWS, _FEW_LABELS, _SAMPLE = 20, 10, 1000
_MONTH, _YEAR = "|".join(month[:3] for month in MONTHS), r"(19|20)\d\d"
_DATE_LIKE = re.compile(  # how a date begins in nearly any spelling
    rf"(?i)\d+\W*({_MONTH})|({_MONTH})[a-z]*\W+\d|{_YEAR}([-/._ ]W?\d\d(\D|$)|\d{{4}}T)"
    rf"|\d\d?\W+\w+\W+{_YEAR}|(0\d|1[0-2])/\d\d$"
)

_POOL_ROWS = 50_000  # from which the sample takes about as many rows of each class
_SAMPLE_ROWS = 1000
_GLANCE_ROWS = 128  # of the sample, which clear nearly all attributes
_LEAST_ROWS = 50
_DISTINCT = 0.95  # of an identifier's values
# Whole numbers that would repeat so often by chance, but never do, were handed out.
_CHANCE_REPEATS = 10
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key))$|(?<=[a-z])(Id|ID)$|(?i:^id[\W_])")
_UNEXPLAINED = {"nominal": 0.1, "numeric": 0.03}  # the most that a leak leaves of the class
# Rows that count as errors besides, so that a small table needs more to be suspect.
_DOUBT = {"nominal": 3.0, "numeric": 0.3}
_MOST_NAMES = 4  # in one notice


def with_empty_marked(data: Instances, empty: Collection[int] | None = None) -> Instances:
    """With `is_empty` on the predictors that have no value, or else on those in `empty`."""
    if empty is None:
        if not len(data):
            return data
        columns = dense_columns(data).items()
        empty = {i for i, own in columns if is_missing(own[:1])[0] and is_missing(own).all()}
    parts = {}
    for index, own in enumerate(data.attributes):
        if own.is_empty != (index in empty and index != data.class_index and own.text is None):
            parts[index] = replace(own, is_empty=not own.is_empty), index
    return replaced(data, parts)


def point_out_sentinels(data: Instances, earlier: Callable[[int], Floats] | None = None) -> None:
    """Once for a table, however many folds and base classifiers are trained on it.

    For a few new rows, `earlier` gives a sample of each attribute's values before them.
    """
    places = set(dense_columns(data) if len(data) >= _FEW_ROWS or earlier else ())
    if is_sparse(data) and len(data) >= _FEW_ROWS:
        places.update(attributes_where(data, _is_usual_code))
    for index in sorted(places):
        if not (attribute := data.attributes[index]).is_numeric or attribute.text:
            continue
        column = data.columns[index]
        found = _far_value(np.append(column, earlier(index)) if earlier else column)
        if found and found[0] in column and is_first_notice(attribute, "sentinel"):
            value, low, high = format_column(attribute, np.array(found)).to_pylist()
            log.warning(
                f"{data.source}: {quoted(attribute.name)} has the value {value}, far from the rest "
                f"({low} to {high}), which can spoil a model; if it stands for no value, replace "
                "it with a missing one"
            )


def point_out_dates(data: Instances) -> None:
    """Those that were declared as labels, or are in a spelling that is not read."""
    for attribute in (data.attributes[index] for index in data.predictors):
        labels = attribute.values
        is_dates = len(labels) >= _FEW_LABELS and all(map(_DATE_LIKE.match, labels))
        if is_dates and is_first_notice(attribute, "dates"):
            log.warning(
                f"{data.source}: {quoted(attribute.name)} seems to hold dates, such as "
                f"{quoted(labels[0])}, but each is taken for a label; to learn from their order, "
                "write them like 2021-03-14, in a column of text or dates"
            )


def _far_value(column: Floats) -> tuple[float, float, float] | None:
    """With the range of the rest. Only a column that a sample makes suspect is sorted."""
    if len(column) > 2 * _SAMPLE + 2:
        ends = np.fmin.reduce(column), np.fmax.reduce(column)
        sample = np.append(column[:: len(column) // _SAMPLE], ends)
        if (~np.isnan(sample)).sum() >= _FEW_ROWS and not _far_value(sample):
            return None
    values = np.unique(present := column[~np.isnan(column)])
    lows, highs = values[: _MOST_CODES + 1].tolist(), values[: -_MOST_CODES - 2 : -1].tolist()
    for below, above in _CUTS if len(present) >= _FEW_ROWS and len(values) > 2 else ():
        low, high = lows[below], highs[above]
        gaps = {v: low - v for v in lows[:below]} | {v: v - high for v in highs[:above]}
        is_long = min(map(abs, gaps)) > 90_000  # such as 99999, which is seldom met by chance
        if high <= low or min(gaps.values()) <= (0.5 if is_long else _CODE_GAP) * (high - low):
            continue
        # Other numbers must be much further out, and rare, as long tails are common.
        is_rare = 10 * np.count_nonzero((present < low) | (present > high)) < len(present)
        is_far = is_rare and min(gaps.values()) > _ANY_GAP * (high - low)
        if is_far or _is_usual_code(np.array(list(gaps))).all():
            return max(gaps, key=gaps.__getitem__), low, high
    return None


def _is_usual_code(values: Floats) -> Mask:
    return np.isin(np.abs(values), _USUAL_CODES)


def identifiers_and_leaks(data: Instances) -> tuple[list[Attribute], list[Attribute]]:
    """The identifiers, and the other attributes that alone predict the class almost perfectly."""
    random = np.random.default_rng(0)
    rows: Ints = random.choice(len(data), min(len(data), _POOL_ROWS), replace=False)
    rows = rows[~is_missing(data.classes[rows]) & (data.weights[rows] > 0)]
    if len(rows) < _LEAST_ROWS or data.num_attributes <= 2:  # a lone attribute is meant to be used
        return [], []
    sample = _balanced(rows, data.classes[rows]) if data.class_attribute.is_nominal else rows
    glance = _unexplained_by(data.classes, sample[:_GLANCE_ROWS])
    closer = _unexplained_by(data.classes, sample[:_SAMPLE_ROWS])
    time = data.row_keys.name if data.row_keys else None
    identifiers, leaks = [], []
    for index, column in dense_columns(data).items():
        attribute = data.attributes[index]
        if index == data.class_index or column.dtype == object:
            continue
        if attribute.name != time and _is_identifier(attribute, column, rows[:_LEAST_ROWS]):
            identifiers.append(attribute)
        elif glance(column) <= 0.5 and closer(column) <= _UNEXPLAINED[data.class_attribute.type]:
            leaks.append(attribute)
    return identifiers, leaks


def _is_identifier(attribute: Attribute, column: Column, glanced_rows: Ints) -> bool:
    few = np.sort(as_floats(column[glanced_rows]))
    if np.count_nonzero(few[1:] == few[:-1]) > 2 or (np.floor(few) < few).any():
        return False
    present = column[~is_missing(column)]
    if attribute.type == "date" or len(present) < max(_LEAST_ROWS, len(column) / 2):
        return False
    distinct = np.unique(present)
    if len(distinct) < _DISTINCT * len(present) or (np.floor(distinct) < distinct).any():
        return False
    if attribute.is_nominal:
        return not looks_like_text(attribute, len(column))
    span = float(distinct[-1]) - float(distinct[0])
    is_counter = len(distinct) == len(present) and len(present) ** 2 >= 2 * _CHANCE_REPEATS * span
    return is_counter or bool(_IDENTIFIER_NAME.search(attribute.name))


def _balanced(rows: Ints, classes: Ints) -> Ints:
    """A sample in which a rare class counts too, from rows in random order, and in that order."""
    turns = np.empty(len(rows), np.intp)
    turns[np.argsort(classes, kind="stable")] = members(np.bincount(classes))[1]
    # Enough of the other classes to judge by, but not so many that a rare one is drowned.
    most = max(np.sort(np.bincount(classes))[-2:][0] * 2, _LEAST_ROWS)
    chosen = np.argsort(turns, kind="stable")[: min(_SAMPLE_ROWS, np.count_nonzero(turns < most))]
    return rows.take(np.random.default_rng(0).permutation(chosen))


def _unexplained_by(classes: Column, rows: Ints) -> Callable[[Column], float]:
    """For any column, how much the classes of those rows with neighbouring values differ: 0 is not
    at all, and 1 as much as those of any two rows. A missing value is a value like the others.
    """
    _, levels, counts = np.unique(classes[rows], return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[levels]  # of a number, so that outliers have no say
    variance, by_chance = ranks.var(), len(rows) - counts @ counts / len(rows)

    def unexplained(column: Column) -> float:
        order = np.argsort(as_floats(column[rows]), kind="stable")
        steps = np.diff(ranks[order])
        if classes.dtype.kind == "f":
            return float(steps @ steps / (2 * variance) + _DOUBT["numeric"]) / len(rows)
        return float((np.count_nonzero(steps) + _DOUBT["nominal"]) / by_chance)

    return unexplained if len(counts) > 1 else lambda column: 1.0


def warn_about_leaks(data: Instances, said: set[object] | None = None) -> None:
    """Once for a table. With `said`, which it adds to, once for all tables with the same names."""
    if is_silenced("leaks"):
        return
    said = set() if said is None else said
    for kind, found in zip(("identifier", "leak"), identifiers_and_leaks(data), strict=True):
        names = [attribute.name for attribute in filter(is_first_notice, found)]
        if names and (finding := (kind, *data.attribute_names())) not in said:
            said.add(finding)
            text = _finding(kind, names, quoted(data.class_attribute.name))
            log.warning("%s: %s %s", data.source, listed(names, _MOST_NAMES), text)


def _finding(kind: str, names: Sequence[str], target: str) -> str:
    word = shlex.quote(",".join(names[:_MOST_NAMES]))
    word = word if word.isprintable() and len(word) < 100 else "and the name"
    remedy = f"give --ignore {word} (in Python, leave the column out)"
    if kind == "identifier":
        return (
            f"{'looks like an identifier' if len(names) == 1 else 'look like identifiers'}, with a "
            f"new value in nearly every row; {remedy}, or validate with --time if it is a time"
        )
    return (
        f"{'alone predicts' if len(names) == 1 else 'each alone predict'} {target} suspiciously "
        f"well, which may be a leak; if such a value is known only after the outcome, {remedy}"
    )
