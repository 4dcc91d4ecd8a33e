"""Signs of an unusual row that one attribute gives alone. Each grows with how unusual it is.

They take `watched_cells`. With `is_training`, a row is judged as if it had been left out.
"""

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.profile.profile import Profile
from clcentroid.data.columns.words import LENGTH
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix

_FARTHEST = 1e6  # in training ranges
_NEVER = 1e-3  # of a row: the mass of what even a row that was left out never had
_AT_ONCE = 16  # attributes
_FEW_WORDS = 3.0  # are added to a text's length, since a short one says little


def rare_labels(profile: Profile, cells: Floats, is_training: bool = False) -> Floats:
    """Minus the log of the share of training rows with as rare a label. To be missing is one."""
    masses = np.full(cells.shape[1], float(profile.rows))
    gaps = np.isnan(cells)
    for place, index in enumerate(profile.watched.tolist()):
        missing, attribute = profile.missing[index], profile.header.attributes[index]
        if attribute.is_nominal:
            own = profile.of(index)
            counts = np.append(own.label_shares() * (profile.rows - missing), [missing, 0])
            codes = np.where(gaps[place], -2, cells[place]).astype(np.intp)
        elif missing or gaps[place].any():
            counts, codes = np.array([profile.rows - missing, missing]), gaps[place] * 1
        else:
            continue
        ordered = np.sort(counts)
        as_rare = np.searchsorted(ordered, counts + (0.5 if is_training else 1.5))
        np.minimum(masses, np.append(0, ordered.cumsum())[as_rare][codes], out=masses)
    signs: Floats = np.log(profile.rows / masses.clip(min=_NEVER))
    return signs


def extreme_numbers(profile: Profile, cells: Floats, is_training: bool = False) -> Floats:
    """How far a number lies outside the training range, as log(1 + so many ranges)."""
    watched, attributes = profile.watched, profile.header.attributes
    has_numbers = np.array([attributes[index].type == "numeric" for index in watched], bool)
    places = np.flatnonzero(has_numbers & (profile.sizes[watched] > 0))
    signs: Floats = np.zeros(cells.shape[1])
    for part in (places[first : first + _AT_ONCE] for first in range(0, len(places), _AT_ONCE)):
        numbers = cells[part] / 2  # halves cannot overflow
        if is_training:
            for side in (numbers, -numbers):
                np.fmax.at(signs, *_leads(side))
        else:
            ends = profile.starts[watched[part], None], profile.starts[watched[part] + 1, None] - 1
            low, high = (profile.values[end] / 2 for end in ends)
            beyond = _in_ranges(np.fmax(low - numbers, numbers - high), high - low)
            np.fmax(signs, np.fmax.reduce(beyond), out=signs)
    return signs


def _leads(numbers: Floats) -> tuple[Ints, Floats]:
    """For each line, the row with its greatest number, and how far that lies beyond the others."""
    known, lines = np.where(np.isnan(numbers), -np.inf, numbers), np.arange(len(numbers))
    first = known[lines, rows := known.argmax(axis=1)]
    known[lines, rows] = -np.inf
    second, least = known.max(axis=1), np.fmin.reduce(numbers, axis=1)
    with np.errstate(invalid="ignore"):
        return rows, _in_ranges(first - second, second - least)


def unknown_words(profile: Profile, data: Instances, is_training: bool = False) -> Floats:
    """About the share of a row's words that are not in the vocabulary. `data` is matched."""
    counts = [(i, a) for i, a in enumerate(data.attributes) if a.text is not None]
    if not counts:
        return np.zeros(len(data))
    is_length = np.array([a.name == f"{a.text}:{LENGTH}" for _, a in counts])
    totals = sparse_matrix(data, indices := [i for i, _ in counts])
    totals.data = np.nan_to_num(totals.data, posinf=0).clip(min=0)
    # A word of just two rows would not be in the vocabulary without either of them.
    is_known = ~is_length & (profile.rows - profile.zeros[indices] > 2.5 * is_training)
    length, known = totals @ (is_length * 1.0), totals @ (is_known * 1.0)
    signs: Floats = (length - known).clip(min=0) / (length + _FEW_WORDS)
    return signs


def _in_ranges(beyond: Floats, ranges: Floats) -> Floats:
    with np.errstate(all="ignore"):
        signs: Floats = np.log1p((beyond / ranges).clip(0, _FARTHEST))
    return signs
