"""The settings of one model, the candidates that are tried, and how hard each effort tries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

GROWTH = 4  # from one size of a single view to the next

CELL_BYTES = 2  # half precision
_TABLE_SHARE = 0.6  # of the room, the most that a view's coordinates may take in the table
_ADDITIVE_SHARE = 0.3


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


class Task(NamedTuple):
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


def _normal_candidates(task: Task) -> list[Hyperparameters]:
    if task.is_sparse:
        return _sparse_candidates(task)
    classes, (plain, full) = task.classes, _plain_and_full(task)
    single, few = one_view(GROWTH * classes), several_views(3, 2 * classes)
    if task.is_numeric:
        others = [
            replace(one_view(16), views=3, gain=0.4, is_additive=True, bending=0.6),
            several_views(1, classes),
            replace(few, gain=0.4, view_dropout=0.0),
            replace(full, prototypes=24, gain=0.2, bending=0.5, spread=1.2, penalty=0.3),
        ]
    else:
        others = [
            *[one_view(classes)] * (task.scarcity > 0),
            single,
            task.restrained(single, task.redundancy),
            task.restrained(several_views(1, classes)),
            task.restrained(few),
            task.restrained(replace(full, view_dropout=0.2), 0.6 * task.redundancy),
        ]
    return [plain, *others, full]


def _fast_candidates(task: Task) -> list[Hyperparameters]:
    if task.is_sparse:
        return _sparse_candidates(task)[:2]
    plain, full = _plain_and_full(task)
    # Three views and the additive term fill one vector of 16, which halves the work.
    prototypes, dropout = max(24, full.prototypes), round(0.3 * full.view_dropout, 3)
    return [plain, replace(full, views=3, prototypes=prototypes, view_dropout=dropout)]


def _plain_and_full(task: Task) -> list[Hyperparameters]:
    plain, full = one_view(task.classes), several_views(7, max(16, 2 * task.classes))
    if task.is_numeric:  # scores are not logits here, and every wobble in them is an error
        return [plain, replace(full, gain=0.4, view_dropout=0.05, penalty=0.7)]
    return [task.restrained(plain, task.redundancy), full]


def _sparse_candidates(task: Task) -> list[Hyperparameters]:
    """Few prototypes, as most of what words tell simply adds up."""
    least, few = several_views(1, task.classes), several_views(3, 2 * task.classes)
    return [
        replace(least, input_dropout=0.5, rate=0.3),
        replace(least, gain=0.1, penalty=5.0, rate=0.5),  # all but a linear model
        replace(few, input_dropout=0.3, rate=0.3),
    ]


class Effort(NamedTuple):
    candidates: Callable[[Task], list[Hyperparameters]]
    held_out_rows: int  # folds are trained until so many rows have been held out
    most_steps: int  # unless the table is so large that these make fewer than three passes
    grows: bool = False  # whether a single view gets ever more prototypes
    most_members: int = 1  # models whose scores may be averaged
    least_evidence: float = 1.0  # standard errors by which more prototypes must win
    least_gain: float = 0.004  # and the share of the loss that they must save
    swarm_size: int = 0  # particles that search the hyperparameters
    folds: int = 5
    enough_rows: float = math.inf  # a first fold that trained on so many needs no final fit
    detail: float = 1.0  # multiplies the samples of rows that describe the model


EFFORTS = {
    "fast": Effort(_fast_candidates, 500, 577, enough_rows=2000, detail=0.25),
    "normal": Effort(_normal_candidates, 3000, 4000, True, 3),
    "best": Effort(_normal_candidates, 8000, 8000, True, 8, 0.25, 0.0005, 8),
}
# For the model of a regression's errors, on which its intervals rest.
ERROR_EFFORT = Effort(lambda _: [several_views(1, 2)], 4000, 114, folds=2, enough_rows=500)


@dataclass(frozen=True)
class Room:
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
