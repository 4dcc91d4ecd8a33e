"""The settings of one model, the candidates that are tried, and the limits on a search: its
effort, its bytes and its time.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

GROWTH = 4  # from one size of a single view to the next

CELL_BYTES = 2  # half precision
_TABLE_SHARE = 0.6  # of the budget, the most that a view's coordinates may take in the table
_ADDITIVE_SHARE = 0.3

Item = TypeVar("Item")


@dataclass(frozen=True)
class Hyperparameters:
    views: int
    prototypes: int  # in each view; every class gets at least one
    rank: int  # of each view; a view that starts on the axes has no more than there are axes
    on_axes: bool  # a view starts as the inputs themselves; otherwise as a random projection
    is_additive: bool  # whether each input also adds to the scores directly
    spread: float  # of the rows in a view at the start. Prototypes reach about 1 far
    rate: float  # multiplies the learning rates
    bending: float  # the curves' learning rate, beside the labels'
    penalty: float  # in rows' worth of evidence
    input_dropout: float
    view_dropout: float
    gain: float = 1.0  # of all views together
    replica: int = 0  # tells apart models that differ only in their random numbers

    @property
    def view_gain(self) -> float:
        return self.gain / math.sqrt(self.views)

    @property
    def size(self) -> int:
        return self.views * self.prototypes


def one_view(prototypes: int) -> Hyperparameters:
    """Learning vector quantisation under a learned distance: best on smooth data."""
    return Hyperparameters(
        views=1,
        prototypes=prototypes,
        rank=32,
        on_axes=True,
        is_additive=False,
        spread=1.2 * prototypes**0.33,
        rate=1.0,
        bending=0.3,
        penalty=0.3,
        input_dropout=0.0,
        view_dropout=0.0,
    )


def grown(settings: Hyperparameters, prototypes: int) -> Hyperparameters:
    """Views on the axes with another number of prototypes."""
    plain = one_view(prototypes)
    return replace(settings, prototypes=prototypes, spread=plain.spread, penalty=plain.penalty)


def several_views(views: int, prototypes: int) -> Hyperparameters:
    """Small views with free curves: best on thresholds and unrelated interactions."""
    return Hyperparameters(
        views=views,
        prototypes=prototypes,
        rank=4,
        on_axes=False,
        is_additive=True,
        spread=0.7,
        rate=1.0,
        bending=1.5,
        penalty=1.5,
        input_dropout=0.0,
        view_dropout=0.3 if views > 2 else 0.0,
    )


class DataShape(NamedTuple):
    """What the candidates depend on."""

    classes: int
    is_numeric: bool
    inputs: int
    rows: int
    is_sparse: bool

    @property
    def redundancy(self) -> float:
        """A share of the inputs that can be dropped: the more there are, the more they repeat."""
        return min(max(0.1 * math.log(self.inputs / 3), 0.15), 0.5)

    @property
    def scarcity(self) -> float:
        """From 0 at 4,000 rows or more to 1 at 400 or fewer."""
        return min(max(math.log10(4000 / self.rows), 0), 1)

    def restrained(self, settings: Hyperparameters, dropout: float = 0.0) -> Hyperparameters:
        """With at least this dropout, and the more regularised the fewer the rows."""
        return replace(
            settings,
            input_dropout=round(max(dropout, 0.3 * self.scarcity), 2),
            penalty=round(settings.penalty * (1 + 2 * self.scarcity), 2),
        )


def _normal_candidates(shape: DataShape) -> list[Hyperparameters]:
    if shape.is_sparse:
        return _sparse_candidates(shape)
    classes, (plain, full) = shape.classes, _plain_and_full(shape)
    single, few = one_view(GROWTH * classes), several_views(3, 2 * classes)
    if shape.is_numeric:
        others = [
            replace(one_view(16), views=3, gain=0.4, is_additive=True, bending=0.6),
            several_views(1, classes),
            replace(few, gain=0.4, view_dropout=0.0),
            replace(full, prototypes=24, gain=0.2, bending=0.5, spread=1.2, penalty=0.3),
        ]
    else:
        others = [
            *[one_view(classes)] * (shape.scarcity > 0),
            single,
            shape.restrained(single, shape.redundancy),
            shape.restrained(several_views(1, classes)),
            shape.restrained(few),
            shape.restrained(replace(full, view_dropout=0.2), 0.6 * shape.redundancy),
        ]
    return [plain, *others, full]


def _fast_candidates(shape: DataShape) -> list[Hyperparameters]:
    if shape.is_sparse:
        return _sparse_candidates(shape)[:2]
    plain, full = _plain_and_full(shape)
    # Three views and the additive term fill one vector of 16, which halves the work.
    prototypes, dropout = max(24, full.prototypes), round(0.3 * full.view_dropout, 3)
    return [plain, replace(full, views=3, prototypes=prototypes, view_dropout=dropout)]


def _plain_and_full(shape: DataShape) -> list[Hyperparameters]:
    plain, full = one_view(shape.classes), several_views(7, max(16, 2 * shape.classes))
    if shape.is_numeric:  # scores are not logits here, and every wobble in them is an error
        return [plain, replace(full, gain=0.4, view_dropout=0.05, penalty=0.7)]
    return [shape.restrained(plain, shape.redundancy), full]


def _sparse_candidates(shape: DataShape) -> list[Hyperparameters]:
    """Few prototypes, as most of what words tell simply adds up."""
    least, few = several_views(1, shape.classes), several_views(3, 2 * shape.classes)
    return [
        replace(least, input_dropout=0.5, rate=0.3),
        replace(least, gain=0.1, penalty=5.0, rate=0.5),  # all but a linear model
        replace(few, input_dropout=0.3, rate=0.3),
    ]


class Effort(NamedTuple):
    candidates: Callable[[DataShape], list[Hyperparameters]]
    held_out_rows: int  # folds are trained until so many rows have been held out
    most_steps: int  # unless the table is so large that these make fewer than three passes
    grows: bool = False  # whether a single view gets ever more prototypes
    most_members: int = 1  # models whose scores may be averaged
    least_evidence: float = 1.0  # standard errors by which more prototypes must win
    least_gain: float = 0.004  # and the share of the loss that they must save
    swarm_size: int = 0  # particles that search the hyperparameters
    folds: int = 5
    enough_rows: float = math.inf  # a first fold that trained on so many needs no final fit
    sampling: float = 1.0  # multiplies the samples of rows that describe the model


EFFORTS = {
    "fast": Effort(_fast_candidates, 500, 577, enough_rows=2000, sampling=0.25),
    "normal": Effort(_normal_candidates, 3000, 4000, True, 3),
    "best": Effort(_normal_candidates, 8000, 8000, True, 8, 0.25, 0.0005, 8),
}
# For the model of a regression's errors, on which its intervals rest.
ERROR_EFFORT = Effort(lambda _: [several_views(1, 2)], 4000, 114, folds=2, enough_rows=500)


@dataclass(frozen=True)
class ByteBudget:
    bytes: int
    slots: int
    axes: int  # a view that starts on the axes has no more coordinates than these
    classes: int
    needs_additive_term: bool

    def taken_by(self, members: Sequence[Hyperparameters]) -> int:
        """The members of a blend share one additive term."""
        additive = self._additive_bytes * any(one.is_additive for one in members)
        return additive + sum(one.views * self._view_bytes(one) for one in members)

    def fitted(self, settings: Hyperparameters) -> Hyperparameters:
        """With fewer views, coordinates and prototypes, down to 1, 4 and one for each class."""
        if self.taken_by([settings]) <= self.bytes:
            return settings
        if self._additive_bytes > _ADDITIVE_SHARE * self.bytes and not self.needs_additive_term:
            settings = replace(settings, is_additive=False)
        left = self.bytes - self._additive_bytes * settings.is_additive
        views = min(max(left // self._view_bytes(settings), 1), settings.views)
        if views * self._view_bytes(settings) > left:
            per_coordinate = CELL_BYTES * max(self.slots / _TABLE_SHARE, self.slots + self.classes)
            left -= self._view_overhead
            rank = min(max(int(left / per_coordinate) // 4 * 4, 4), self._rank(settings))
            count = max(left // (CELL_BYTES * rank) - self.slots, self.classes)
            settings = replace(settings, rank=rank)
            if count < settings.prototypes:
                smaller = replace(settings, prototypes=count)
                settings = grown(settings, count) if settings.on_axes else smaller
        return replace(settings, views=views, view_dropout=settings.view_dropout * (views > 1))

    @property
    def _additive_bytes(self) -> int:
        return self.classes * (CELL_BYTES * self.slots + 2)

    @property
    def _view_overhead(self) -> int:
        """Its gain, and the number of each class's prototypes."""
        return 8 + 2 * self.classes

    def _view_bytes(self, settings: Hyperparameters) -> int:
        cells = self._rank(settings) * (self.slots + settings.prototypes)
        return CELL_BYTES * cells + self._view_overhead

    def _rank(self, settings: Hyperparameters) -> int:
        return min(settings.rank, -(-self.axes // 4) * 4) if settings.on_axes else settings.rank


class Clock:
    """Steps that can stop at the time limit do so, and the others are given less to do.

    A `limit` of 0 seconds is none. Unless `was_cut_short`, the limit has changed nothing.
    """

    def __init__(self, limit: float = 0) -> None:
        self._limit, self._started = limit, time.monotonic()
        self.was_cut_short = False

    def is_late(self, share: float) -> bool:
        """Whether this share of the limit has passed. The caller must then leave something out."""
        is_late = bool(self._limit) and time.monotonic() - self._started > share * self._limit
        self.was_cut_short |= is_late
        return is_late

    def until_late(self, items: Iterable[Item], share: float, least: int) -> Iterator[Item]:
        for number, item in enumerate(items):
            if number >= least and self.is_late(share):
                return
            yield item

    def affordable(self, wanted: int, per_second: float, least: int) -> int:
        """As many of the `wanted` as the time left allows."""
        if not self._limit or wanted <= least:
            return wanted
        left = self._limit - (time.monotonic() - self._started)
        count = int(min(max(per_second * left, least), wanted))
        self.was_cut_short |= count < wanted
        return count
