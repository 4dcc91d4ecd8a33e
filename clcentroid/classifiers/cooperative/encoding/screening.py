"""Finding the attributes that show any sign of bearing on the class, among very many."""

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.classifiers.cooperative.encoding.columns import CodedColumn

_BINS = 4  # of a number: enough to show a difference in spread, and few enough to keep power
_MOST_LABELS = 64  # an attribute with more is kept untested
_FALSE_DISCOVERY_RATE = 0.1
_PAIR_PRODUCTS = 2e9  # rows × attributes², the most that is spent on pairs
_LEAST_CORRELATION = 0.4


def screened(columns: list[CodedColumn], classes: Ints, rows: Ints) -> list[CodedColumn]:
    """Those that tell alone or in a pair, and those that go along with these; at least one."""
    is_kept = _tells_alone(columns, classes, rows)
    sample = rows[: min(int(_PAIR_PRODUCTS / len(columns) ** 2), 4000)]
    if len(sample) >= 50 and 2 * is_kept.sum() <= len(columns):
        ranks = np.array([_mid_ranks(c.counts(sample))[c.codes[sample]] for c in columns])
        ranks = _standardised(ranks.astype(np.float32))
        is_kept |= _tells_in_a_pair(ranks, classes[sample])
        least = max(_LEAST_CORRELATION, _by_chance(len(columns) ** 2) / len(sample) ** 0.5)
        for _ in range(2):
            is_kept |= np.abs(ranks[is_kept] @ ranks.T).max(axis=0) > least * len(sample)
    return [columns[number] for number in np.flatnonzero(is_kept)]


def _tells_alone(columns: list[CodedColumn], classes: Ints, rows: Ints) -> Mask:
    """By a chi-squared test, with Benjamini and Hochberg's threshold."""
    from scipy.special import chdtrc

    statistics, freedoms = np.array([_chi_squared(c, classes[rows], rows) for c in columns]).T
    chances = np.asarray(chdtrc(freedoms, statistics))
    ranked = np.sort(chances)
    passed = ranked <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / len(ranked)
    tells: Mask = chances <= ranked[passed].max(initial=ranked[0])
    return tells


def _tells_in_a_pair(ranks: Floats, classes: Ints) -> Mask:
    """Whether its product with another attribute goes along with being of the commonest class."""
    is_commonest = classes == np.bincount(classes).argmax()
    signed = ranks * _standardised(is_commonest.astype(np.float32))
    variances = signed**2 @ (ranks**2).T
    tells: Mask = (signed @ ranks.T) ** 2 > _by_chance(len(ranks) ** 2) ** 2 * variances + 1e-3
    return np.asarray(tells.any(axis=0))


def _by_chance(tests: int) -> float:
    """Standard errors that the largest of so many normal numbers rarely reaches."""
    return float(np.sqrt(2 * np.log(tests)))


def _mid_ranks(counts: Ints) -> Floats:
    ranks: Floats = (counts.cumsum() - counts / 2) / (counts.sum() + 1)
    return ranks


def _standardised(lines: Floats) -> Floats:
    centred = lines - lines.mean(axis=-1, keepdims=True)
    result: Floats = centred / (centred.std(axis=-1, keepdims=True) + 1e-4)
    return result


def _chi_squared(column: CodedColumn, classes: Ints, rows: Ints) -> tuple[float, int]:
    bins = column.codes[rows]
    if column.values is not None:
        middles = _mid_ranks(column.counts(rows)[:-1])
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
