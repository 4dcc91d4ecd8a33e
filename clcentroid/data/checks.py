"""Checks of the training data: empty columns, sentinels, unread dates, identifiers and leaks.

The last two are looked for in a sample, and only among the columns that are held dense.
"""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, members, ratio
from clcentroid.data.columns.attribute import Attribute, Column, as_floats, is_missing
from clcentroid.data.columns.dates import MONTHS
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import attributes_where, dense_columns, is_sparse, rebuilt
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
_CELLS_AT_ONCE = 1 << 18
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
    marks = [
        index in empty and index != data.class_index and own.text is None
        for index, own in enumerate(data.attributes)
    ]
    if marks == [own.is_empty for own in data.attributes]:
        return data
    pairs = enumerate(zip(data.attributes, marks, strict=True))
    return rebuilt(data, ((replace(a, is_empty=m), i) for i, (a, m) in pairs), data.class_index)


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
    columns = {
        index: column
        for index, column in dense_columns(data).items()
        if index != data.class_index and column.dtype != object
    }
    if len(rows) < _LEAST_ROWS or data.num_attributes <= 2:  # a lone attribute is meant to be used
        return [], []
    time = data.row_keys.name if data.row_keys else None
    identifiers = [
        index
        for index in _without_repeats(columns, rows[:_LEAST_ROWS])
        if data.attributes[index].name != time
        and _is_identifier(data.attributes[index], columns[index])
    ]
    if data.class_attribute.is_nominal:
        rows = _balanced(rows, data.classes[rows])
    leaks = [index for index in columns if index not in identifiers]
    bar = _UNEXPLAINED[data.class_attribute.type]
    for count, most in (_GLANCE_ROWS, 0.5), (_SAMPLE_ROWS, bar):
        sample = rows[:count]
        parts = _matrices({index: columns[index] for index in leaks}, sample)
        shares = [_unexplained(part, data.classes[sample]) for part in parts]
        leaks = list(compress(leaks, np.concatenate([[], *shares]) <= most))
    return [data.attributes[i] for i in identifiers], [data.attributes[i] for i in leaks]


def _matrices(columns: dict[int, Column], rows: Ints) -> Iterator[Floats]:
    """Attributes × rows, some attributes at a time."""
    every, step = list(columns.values()), _CELLS_AT_ONCE // len(rows)
    for first in range(0, len(every), step):
        yield np.array([as_floats(column[rows]) for column in every[first : first + step]])


def _without_repeats(columns: dict[int, Column], rows: Ints) -> list[int]:
    """Those whose values in these rows are whole numbers or labels, and hardly ever repeat."""
    found: list[bool] = []
    for values in map(np.sort, _matrices(columns, rows)):
        repeats = (values[:, 1:] == values[:, :-1]).sum(axis=1)
        found += ((repeats <= 2) & ~(np.floor(values) < values).any(axis=1)).tolist()
    return list(compress(columns, found))


def _is_identifier(attribute: Attribute, column: Column) -> bool:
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


def _unexplained(values: Floats, classes: Column) -> Floats:
    """For each line, how much the classes of rows with neighbouring values differ: 0 is not at
    all, and 1 as much as those of any two rows. A missing value is a value like the others.
    """
    order = np.argsort(values, kind="stable")
    _, levels, counts = np.unique(classes, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return np.ones(len(values))
    if classes.dtype.kind == "f":  # by rank, so that outliers have no say
        ranks = (counts.cumsum() - counts / 2)[levels]
        squares = (np.diff(ranks[order]) ** 2).sum(axis=1) / (2 * ranks.var())
        return ratio(squares + _DOUBT["numeric"], len(ranks))
    changes = np.count_nonzero(np.diff(levels[order]), axis=1)
    return ratio(changes + _DOUBT["nominal"], len(levels) - counts @ counts / len(levels))


def warn_about_leaks(data: Instances, said: set[object] | None = None) -> None:
    """Once for a table. With `said`, which it adds to, once for all tables with the same names."""
    if is_silenced("leaks"):
        return
    identifiers, leaks = identifiers_and_leaks(data)
    for attributes, text in (identifiers, _identifier_text), (leaks, _leak_text):
        names = [attribute.name for attribute in filter(is_first_notice, attributes)]
        finding = text, *data.attribute_names()
        if names and finding not in (said or ()):
            log.warning("%s: %s", data.source, text(names, data.class_attribute))
            if said is not None:
                said.add(finding)


def _identifier_text(names: Sequence[str], _: Attribute) -> str:
    subject = "looks like an identifier" if len(names) == 1 else "look like identifiers"
    return (
        f"{listed(names, _MOST_NAMES)} {subject}, with a new value in nearly every row; "
        f"{_remedy(names)}, or validate with --time if it is a time"
    )


def _leak_text(names: Sequence[str], target: Attribute) -> str:
    subject = "alone predicts" if len(names) == 1 else "each alone predict"
    return (
        f"{listed(names, _MOST_NAMES)} {subject} {quoted(target.name)} suspiciously well, "
        f"which may be a leak; if such a value is known only after the outcome, {_remedy(names)}"
    )


def _remedy(names: Sequence[str]) -> str:
    word = shlex.quote(",".join(names[:_MOST_NAMES]))
    word = word if word.isprintable() and len(word) < 100 else "and the name"
    return f"give --ignore {word} (in Python, leave the column out)"
