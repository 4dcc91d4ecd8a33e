"""Telling the user which attributes of a table have clearly shifted since training.

Each check takes a kind of value that was rare in training, and asks whether it is common now.
Other mixes of familiar values, such as one month's rows, do a model no harm and pass.
`drift_table` measures those too.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import table_for
from clcentroid.errors import ClcentroidError, is_silenced, listed, log, quoted
from clcentroid.inspection.profile import Distribution, Profile, watched_cells
from clcentroid.inspection.wording import MISSING, range_texts, value_text

_RARE = 0.051  # the most of the values that such a range holds
_NO_RANGE = (np.inf, np.inf, 1.0)
_SAMPLE_ROWS = 512
_LEAST_ROWS = 10  # fewer may well be about one customer, or one hour
_DEVIATIONS = 4.0  # the allowance for chance
# The least changes of a share that count beyond that allowance, as Cohen's h.
_NEVER_SEEN, _SELDOM_SEEN = 0.4, 1.0
# For the kinds of ranges: below and above all values; the two tails; and around zero.
_LEAST_CHANGES = np.array([_NEVER_SEEN] * 2 + [_SELDOM_SEEN] * 3)[:, None]
_MOST_DESCRIBED = 8
_LARGEST = np.finfo(np.float64).max
_BINS, _COMMON_LABEL, _MOST_CELLS = 10, 0.01, 10**7

Shifts = Iterator[tuple[int, str]]  # a place among the watched attributes, and how it has shifted


class _RareRanges(NamedTuple):
    """Of all numeric attributes at once, since every batch of predictions is checked."""

    places: Ints  # among the profile's watched attributes
    skips_zeros: Mask
    rows: Floats  # that count
    lows: Floats  # kinds × attributes; the ends are not part of a range
    highs: Floats
    shares: Floats


_KNOWN: WeakKeyDictionary[Profile, _RareRanges] = WeakKeyDictionary()


def _rare_ranges(profile: Profile) -> _RareRanges:
    if profile not in _KNOWN:
        facts, ranges = [], []
        for place, own in enumerate(map(profile.of, profile.watched.tolist())):
            if own.attribute.is_numeric and not own.is_empty:
                own, zeros = _without_common_zeros(own)
                facts.append((place, zeros, profile.rows * (1 - own.missing) * (1 - zeros)))
                ranges.append(_ranges(own))
        places, skipped, counts = np.reshape(facts, (-1, 3)).T
        table = np.reshape(ranges, (-1, len(_LEAST_CHANGES), 3)).T
        _KNOWN[profile] = _RareRanges(places.astype(np.intp), skipped > 0, counts, *table)
    return _KNOWN[profile]


def _without_common_zeros(own: Distribution) -> tuple[Distribution, float]:
    """And the share that was left out. Zero is the same in any unit, so it would hide a change."""
    kept = own.values != 0
    if not (_RARE < (zeros := own.at[~kept].sum()) < 1 - 1e-7 and kept.any()):
        return own, 0
    below = (own.below - zeros * (own.values > 0))[kept] / (1 - zeros)
    return replace(own, values=own.values[kept], below=below, at=own.at[kept] / (1 - zeros)), zeros


def _ranges(own: Distribution) -> list[tuple[float, float, float]]:
    """One of each kind: its ends, and its share."""
    values, above = own.values, 1 - own.below - own.at
    lower = [(-np.inf, values[i], own.below[i]) for i in np.flatnonzero(own.below <= _RARE)]
    upper = [(values[i], np.inf, above[i]) for i in np.flatnonzero(above <= _RARE)[::-1]]
    if own.attribute.type == "date":  # time goes on
        upper = []
    inner = []
    if values[0] < 0 < values[-1]:  # in a larger unit, they would all shrink towards zero
        sizes = np.abs(values).max() / 2.0 ** np.arange(1, 40)
        shares = own.ranks(sizes) - own.ranks(-sizes)
        inner = [(-sizes[i], sizes[i], shares[i]) for i in np.flatnonzero(shares <= _RARE)]
    lower, upper, inner = (found or [_NO_RANGE] for found in (lower, upper, inner))
    return [lower[0], upper[0], lower[-1], upper[-1], inner[0]]


class Watch:
    """Keeps a random sample of all the rows that it is given, so their order does not matter."""

    def __init__(self, profile: Profile | None, model: Any = None) -> None:
        self._profile, self._source = profile, ""
        self._exposure, self._time = (getattr(model, name, "") for name in ("exposure", "time"))
        self._random, self._keys = np.random.default_rng(0), np.empty(0)
        self._cells: Floats = np.empty((0, 0))

    def add(self, data: Instances) -> None:
        """Rows that the model has accepted, as they were before it matched them."""
        if self._profile is None:
            return
        # Of random keys for all rows, the least are kept. Only those need to be drawn.
        count = min(len(data), _SAMPLE_ROWS)
        gaps = self._random.exponential(size=count) / (len(data) - np.arange(count))
        rows = self._random.choice(len(data), count, replace=False)
        keys, cells = gaps.cumsum(), watched_cells(data[rows], self._profile)
        if len(self._keys):
            kept = (keys := np.append(self._keys, keys)).argsort()[:_SAMPLE_ROWS]
            keys, cells = keys[kept], np.hstack([self._cells, cells])[:, kept]
        self._keys, self._cells, self._source = keys, cells, data.source

    def shifts(self) -> dict[str, str]:
        """How each attribute has shifted, by name."""
        if (profile := self._profile) is None or len(self._keys) < _LEAST_ROWS:
            return {}
        found = defaultdict(list)
        for check in (_other_numbers, _unseen_labels, _more_missing):
            for place, words in check(profile, self._cells):
                name = profile.header.attributes[index := profile.watched[place]].name
                if name == self._time and self._cells[place].min() > profile.of(name).values[0]:
                    continue  # time goes on
                if name != self._exposure or (self._cells[place] != 1).any():  # 1 asks for rates
                    found[index].append(words)
        return {profile.header.attributes[i].name: ", and ".join(found[i]) for i in sorted(found)}

    def give_notice(self) -> None:
        if shifts := self.shifts():
            parts = [f"{quoted(name)} {words}" for name, words in shifts.items()][:_MOST_DESCRIBED]
            if rest := list(shifts)[_MOST_DESCRIBED:]:
                parts.append(f"also {listed(rest, 30)}")
            message = "%s differs from the training rows, so predictions may be wrong: %s"
            log.warning(message, self._source, "; ".join(parts))


def notice_shifts(profile: Profile | None, given: Any, matched: Instances, model: Any) -> None:
    """The rows as the user gave them, and as the model knows them."""
    if not profile or len(matched) < _LEAST_ROWS or is_silenced("shifts"):
        return
    (watch := Watch(profile, model)).add(matched)
    if watch.shifts():  # only then is it worth reading again, to tell unknown labels from gaps
        unmatched = table_for(given, profile.header.select(profile.watched.tolist()))
        (watch := Watch(profile, model)).add(unmatched)
        watch.give_notice()


def drift_table(profile: Profile, given: Any) -> Instances:
    """For each attribute the population stability index, largest first; what chance alone stays
    below 99 times in 100; and the bin that adds most, with its share in training and now.
    """
    from scipy.special import chdtri

    watched = profile.watched.tolist()  # words are not among them
    data = table_for(given, profile.header, with_class=False)
    if not len(rows := np.flatnonzero(data.weights)):
        raise ClcentroidError(f"{data.source} has no rows to compare")
    rows = np.random.default_rng(0).permutation(rows)[: _MOST_CELLS // (len(watched) or 1)]
    weights = data.weights[rows] / data.weights.max()
    count, found = weights.sum() ** 2 / (weights**2).sum(), []
    for index, cells in zip(profile.watched, watched_cells(data[rows], profile), strict=True):
        own = profile.of(int(index))
        names, known, bins = (_label_bins if own.attribute.is_nominal else _number_bins)(own, cells)
        then = np.append(known * (1 - own.missing), own.missing)
        now = sum_by(np.where(np.isnan(cells), len(known), bins), weights, len(then))
        now /= now.sum()
        # An empty bin counts as half a row, or its logarithm would be infinite.
        ratios = np.maximum(now, 0.5 / count) / np.maximum(then, 0.5 / profile.rows)
        parts = np.maximum((now - then) * np.log(ratios), 0)
        freedom, most = max(int((then + now > 1e-7).sum()) - 1, 1), int(parts.argmax())
        chance = chdtri(freedom, 0.01) * (1 / count + 1 / profile.rows)
        where = [*names, MISSING][most]
        found.append((own.attribute.name, parts.sum(), chance, where, then[most], now[most]))
    found.sort(key=lambda row: -row[1])
    fields = enumerate(["attribute", "psi", "chance", "bin", "training_share", "share"])
    columns = {name: [row[place] for row in found] for place, name in fields}
    return result_table("drift", columns, ["attribute", "bin"])


def _label_bins(own: Distribution, codes: Floats) -> tuple[list[str], Floats, Ints]:
    """Their names, their shares of the known training values, and each cell's bin."""
    shares, attribute = own.label_shares(), own.attribute
    common = np.flatnonzero(shares >= _COMMON_LABEL)
    bins = np.full(len(shares) + 1, len(common))  # the last is for an unknown label
    bins[common] = np.arange(len(common))
    names = [*(attribute.values[code] for code in common), "rare or new labels"]
    return names, sum_by(bins[:-1], shares, len(names)), bins[np.nan_to_num(codes).astype(int)]


def _number_bins(own: Distribution, numbers: Floats) -> tuple[list[str], Floats, Ints]:
    """Likewise. They end at the values nearest to the deciles, where the shares are exact."""
    if len(own.values) == 1:  # a constant keeps a bin on either side
        text, bins = value_text(own.attribute, own.values[0], 6), 1 + (numbers > own.values)
        return [f"below {text}", text, f"over {text}"], np.eye(3)[1], bins * (numbers >= own.values)
    shares, levels = (own.below + own.at)[:-1], np.arange(1, _BINS) / _BINS
    kept = sorted({np.abs(shares - level).argmin() for level in levels if len(shares)})
    edges, shares = own.values[kept], np.r_[0, shares[kept], 1]
    return range_texts(own.attribute, edges, 6), np.diff(shares), np.searchsorted(edges, numbers)


def _is_clear(then: Any, rows_then: Any, now: Any, rows_now: Any, least: Any) -> Mask:
    """Whether shares have grown. The arcsine gives a share the same variance whatever its size."""
    change = 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(np.clip(then, 0, 1))))
    chance = _DEVIATIONS * np.sqrt(1 / np.maximum(rows_then, 1) + 1 / np.maximum(rows_now, 1))
    is_clear: Mask = (change > least + chance) & (rows_now >= _LEAST_ROWS)
    return is_clear


def _more_missing(profile: Profile, cells: Floats) -> Shifts:
    then, now = profile.missing[profile.watched] / profile.rows, np.isnan(cells).mean(axis=1)
    for place in np.flatnonzero(_is_clear(then, profile.rows, now, cells.shape[1], _NEVER_SEEN)):
        yield int(place), f"is missing in {now[place]:.0%} of rows, {_against(then[place])}"


def _unseen_labels(profile: Profile, cells: Floats) -> Shifts:
    """Those that count as `other`, or are known only by name. The rest have their own notice."""
    for place, index in enumerate(profile.watched.tolist()):
        attribute = profile.header.attributes[index]
        if attribute.other is None and attribute.num_values <= profile.sizes[index]:
            continue
        own, codes = profile.of(index), cells[place]
        # A new row's label is unknown about as often as a training row's would be without that
        # row (Good-Turing). Beside `other`, it takes two rows to make a label known.
        least_rows = 1 if attribute.other is None else 2
        counts = own.label_shares() * (1 - own.missing) * profile.rows
        is_other = np.arange(len(counts)) == attribute.other_code
        then = counts[is_other | (counts < least_rows + 0.5)].sum() / profile.rows
        now = np.isin(codes, np.flatnonzero(is_other | (counts == 0))).mean()
        if _is_clear(then, profile.rows, now, len(codes), _NEVER_SEEN):
            yield place, f"has unknown labels in {now:.0%} of rows, {_against(then)}"


def _other_numbers(profile: Profile, cells: Floats) -> Shifts:
    ranges = _rare_ranges(profile)
    numbers = cells[ranges.places].clip(-_LARGEST, _LARGEST)
    numbers[ranges.skips_zeros[:, None] & (numbers == 0)] = np.nan
    counts = np.count_nonzero(numbers == numbers, axis=1)
    is_within = (numbers > ranges.lows[..., None]) & (numbers < ranges.highs[..., None])
    now = np.count_nonzero(is_within, axis=2) / np.maximum(counts, 1)
    is_clear = _is_clear(ranges.shares, ranges.rows, now, counts, _LEAST_CHANGES)
    kinds = np.where(is_clear, now - 2 * ranges.shares, -np.inf).argmax(axis=0)
    for line in np.flatnonzero(is_clear.any(axis=0)).tolist():
        at, place = (kinds[line], line), ranges.places[line]
        own, zeros = _without_common_zeros(profile.of(int(profile.watched[place])))
        attribute, low, high = own.attribute, ranges.lows[at], ranges.highs[at]
        bound = _text(attribute, low if np.isinf(high) else high)
        side = "above" if np.isinf(high) else "below" if np.isinf(low) else ""
        where = f"{side} {bound}" if side else f"within {bound} of zero"
        subject = "non-zero values" if zeros else "values"
        words = f"has {now[at]:.0%} of its {subject} {where}, {_against(ranges.shares[at])}"
        if now[at] > 0.5 and attribute.type != "date":
            median = _text(attribute, np.nanquantile(numbers[line], 0.5, method="lower"))
            words += f" (median {median}, was {_text(attribute, own.quantiles(0.5))}: other units?)"
        yield place, words


def _against(share: float) -> str:
    words = "none" if share < 1e-7 else "under 1%" if share < 0.0095 else f"{share:.0%}"
    return f"against {words} in training"


def _text(attribute: Attribute, value: Any) -> str:
    if attribute.type == "date":
        return str(format_column(attribute, np.array([value]))[0])
    return f"{value:.8g}" if abs(value) >= 1000 else f"{value:.4g}"
