"""Finding the attributes that show any sign of bearing on the class, among very many."""

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.classifiers.cooperative.encoding.columns import CodedColumn

_BINS = 4  # of a number: enough to show a difference in spread, and few enough to keep power
_MOST_LABELS = 64  # an attribute with more is kept untested
_FALSE_DISCOVERY_RATE = 0.1


def screened(columns: list[CodedColumn], classes: Ints, rows: Ints) -> list[CodedColumn]:
    """Those that pass a chi-squared test, with Benjamini and Hochberg's threshold; at least one."""
    from scipy.special import chdtrc

    statistics, freedoms = np.array([_chi_squared(c, classes[rows], rows) for c in columns]).T
    chances = np.asarray(chdtrc(freedoms, statistics))
    ranked = np.sort(chances)
    passed = ranked <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / len(ranked)
    threshold = ranked[passed].max(initial=ranked[0])
    return [column for column, chance in zip(columns, chances, strict=True) if chance <= threshold]


def _chi_squared(column: CodedColumn, classes: Ints, rows: Ints) -> tuple[float, int]:
    bins = column.codes[rows]
    if column.values is not None:
        counts = column.counts(rows)[:-1]
        middles = (counts.cumsum() - counts / 2) / (counts.sum() + 1)
        bins = np.append((middles * _BINS).astype(np.intp), _BINS)[bins]
    elif column.size > _MOST_LABELS:
        return np.inf, 1
    width = int(classes.max()) + 1
    cells = np.bincount(bins * width + classes, minlength=(bins.max() + 1) * width)
    table = cells.reshape(-1, width)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(rows)
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(((table - expected) ** 2 / expected).sum()), max(freedom, 1)
