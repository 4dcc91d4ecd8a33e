"""Attributes as codes, and finding those that bear on the class among very many."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, offsets
from clcentroid.data import limits
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import is_sparse
from clcentroid.threads import side_by_side

_CELL_BYTES = 8  # a code, and the screening's copy of it
_BINS = 4  # of a number: enough to show a difference in spread, and few enough to keep power
_MOST_LABELS = 64  # an attribute with more is kept untested
_MOST_ROWS = 20_000
_FALSE_DISCOVERY_RATE = 0.1
_PAIR_ROWS = (50, 4000)  # the least and the most
_PAIR_PRODUCTS = 2e9  # rows × attributes², the most that is spent on pairs
_PAIRS_AT_ONCE = 1 << 20
_LEAST_CORRELATION = 0.4


class CodedColumn(NamedTuple):
    attribute: int
    values: Floats | None  # a numeric attribute's distinct values, sorted, and then NaN
    codes: Ints  # of each row; the last code is that of a missing value
    size: int
    is_date: bool = False


def coded_columns(data: Instances, attributes: Sequence[int]) -> Iterator[CodedColumn]:
    if is_sparse(data):
        limits.check_memory(
            len(data) * len(attributes) * _CELL_BYTES,
            f"{data.source}: {len(attributes):,} attributes that cannot stay sparse",
            "make those with more than two labels numeric, or use fewer rows or attributes",
        )

    def coded(index: int) -> CodedColumn:
        attribute, column = data.attributes[index], data.columns[index]
        if attribute.is_nominal:
            return CodedColumn(index, None, column % (size := attribute.num_values + 1), size)
        return coded_numbers(index, column)._replace(is_date=attribute.type == "date")

    return side_by_side(coded, attributes, len(data))


def coded_numbers(attribute: int, column: Floats) -> CodedColumn:
    # Missing values are set aside, as NumPy sorts several times more slowly with any.
    is_known = ~np.isnan(column)
    values, known = np.unique(column[is_known], return_inverse=True)
    codes = np.full(len(column), len(values), np.int32)
    codes[is_known] = known
    return CodedColumn(attribute, np.append(values, np.nan), codes, len(values) + 1)


class Screen:
    """The rows must be in random order. Only the classes of the `rows` that are asked for count."""

    def __init__(self, columns: list[CodedColumn], classes: Ints) -> None:
        self._classes = classes[:_MOST_ROWS]
        self._ranks = np.empty((len(columns), len(self._classes)), np.float32)
        self._bins = np.empty(self._ranks.shape, np.uint8)
        for column, ranks, bins in zip(columns, self._ranks, self._bins, strict=True):
            codes = column.codes[:_MOST_ROWS]
            counts = np.bincount(codes, minlength=column.size)
            ranks[:] = ((counts.cumsum() - counts / 2) / len(codes))[codes]
            if column.values is not None:
                bins[:] = np.where(codes < column.size - 1, ranks * _BINS, _BINS)
            else:
                bins[:] = codes * (column.size <= _MOST_LABELS)
        self._is_untested = np.array([c.values is None and c.size > _MOST_LABELS for c in columns])
        self._is_untested |= [c.is_date for c in columns]  # whose bins would not show its parts

    def selected(self, rows: Ints, with_pairs: bool) -> Ints:
        """Those that tell alone or in a pair, and those that go along with these; at least one."""
        chances, count = self._chances(rows), len(self._ranks)
        ranked = np.sort(chances)  # for Benjamini and Hochberg's threshold
        passed = ranked <= _FALSE_DISCOVERY_RATE * np.arange(1, count + 1) / count
        is_kept = chances <= ranked[passed].max(initial=ranked[0])
        sample = rows[rows < _MOST_ROWS][: min(int(_PAIR_PRODUCTS / count**2), _PAIR_ROWS[1])]
        if with_pairs and len(sample) >= _PAIR_ROWS[0] and 2 * is_kept.sum() <= count:
            ranks = _standardised(self._ranks.take(sample, axis=1))
            is_kept |= _tells_in_a_pair(ranks, self._classes[sample])
            least = max(_LEAST_CORRELATION, _by_chance(count**2) / len(sample) ** 0.5)
            for _ in range(2):
                is_kept |= np.abs(ranks[is_kept] @ ranks.T).max(axis=0) > least * len(sample)
        return np.flatnonzero(is_kept)

    def likeliest(self, rows: Ints, count: int) -> Ints:
        return np.sort(np.argsort(self._chances(rows), kind="stable")[:count])

    def _chances(self, rows: Ints) -> Floats:
        """Of each attribute, the p-value of a chi-squared test."""
        from scipy.special import chdtrc

        rows = rows[rows < _MOST_ROWS]
        classes = np.unique(self._classes[rows], return_inverse=True)[1]
        totals, sizes = np.bincount(classes), self._bins.max(axis=1).astype(np.intp) + 1
        firsts = offsets(sizes)
        cells = self._bins.take(rows, axis=1) + firsts[:, None]
        cells += sizes.sum() * classes
        table = np.bincount(cells.ravel(), minlength=sizes.sum() * len(totals))
        table = table.reshape(len(totals), -1)
        expected = np.outer(totals, table.sum(axis=0)) / len(rows)
        terms = (table - expected) ** 2 / np.maximum(expected, 1e-12)
        freedoms = (np.add.reduceat(table.any(axis=0) * 1, firsts) - 1) * (len(totals) - 1)
        statistics = np.add.reduceat(terms.sum(axis=0), firsts)
        return np.where(self._is_untested, 0, chdtrc(np.maximum(freedoms, 1), statistics))


def _tells_in_a_pair(ranks: Floats, classes: Ints) -> Mask:
    """Whether its product with another attribute goes along with being of the commonest class."""
    is_commonest = classes == np.bincount(classes).argmax()
    signed = ranks * _standardised(is_commonest.astype(np.float32))
    squares, bar, tells = ranks**2, _by_chance(len(ranks) ** 2) ** 2, np.zeros(len(ranks), bool)
    for some in np.array_split(signed, len(ranks) ** 2 // _PAIRS_AT_ONCE + 1):
        tells |= ((some @ ranks.T) ** 2 > bar * (some**2 @ squares.T) + 1e-3).any(axis=0)
    return tells


def _by_chance(tests: int) -> float:
    """Standard errors that the largest of so many normal numbers rarely reaches."""
    return float(np.sqrt(2 * np.log(tests)))


def _standardised(lines: Floats) -> Floats:
    centred = lines - lines.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (centred.std(axis=-1, keepdims=True) + 1e-4))
