"""The settings of all models that a fit trains, and how much each effort does.

They were chosen on splits within the training rows of the benchmarks' tables.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

_ROWS_PER_PROTOTYPE = 3


@dataclass(frozen=True)
class Recipe:
    name: str  # keys its random numbers
    views: int
    prototypes: int  # in each view: in the table for each class, and once `sized` in all
    rank: int  # coordinates of each view
    spread: float  # of the rows in a view at the start, where prototypes reach about 1 far
    bending: float  # the curves' learning rate, beside the labels'
    penalty: float  # in rows' worth of evidence
    gain: float  # of all views together
    view_dropout: float = 0.0
    input_dropout: float = 0.0
    rate: float = 1.0  # multiplies the learning rates
    on_axes: bool = False  # a view starts as the inputs themselves, not as a random projection
    is_additive: bool = True  # each input also adds to the scores directly
    is_restrained: bool = False  # gets more dropout with more inputs, and penalty with fewer rows

    @property
    def view_gain(self) -> float:
        return self.gain / math.sqrt(self.views)

    @property
    def start_spread(self) -> float:
        """A single view on the axes needs more room for more prototypes."""
        return self.spread * (float(self.prototypes**0.33) if self.on_axes else 1)

    @property
    def size(self) -> int:
        return self.views * self.prototypes * bool(self.gain)

    def sized(self, classes: int, rows: int, inputs: int) -> "Recipe":
        """Many classes share a random view's prototypes, as it cannot tell all apart anyway."""
        count = self.prototypes * classes
        if self.views > 3:
            count = max(2 * self.prototypes, min(self.prototypes, 2) * classes)
        recipe = replace(self, prototypes=count).within(
            classes, rows // _ROWS_PER_PROTOTYPE * self.views
        )
        if not self.is_restrained:
            return replace(recipe, input_dropout=max(self.input_dropout, least_dropout(inputs)))
        redundancy = min(max(0.1 * math.log(inputs / 3), 0.15), 0.5)
        scarcity = min(max(math.log10(4000 / rows), 0), 1)
        dropout = round(max(redundancy, 0.3 * scarcity), 2)
        return replace(recipe, input_dropout=dropout, penalty=self.penalty * (1 + 2 * scarcity))

    def within(self, classes: int, most: int) -> "Recipe":
        """With at most so many prototypes, but one of each class in every view."""
        views = min(self.views, max(most // (classes * (1 + (self.prototypes > classes))), 1))
        count = max(min(self.prototypes, most // views), classes)
        return replace(
            self, views=views, prototypes=count, view_dropout=self.view_dropout * (views > 1)
        )


def least_dropout(inputs: int) -> float:
    """On hundreds of inputs, such as pixels, any model would otherwise learn its rows by heart."""
    return round(min(max(0.25 * math.log(max(inputs, 1) / 128), 0), 0.5), 2)


def _lvq(name: str, prototypes: int, **changes: bool) -> Recipe:
    """Learning vector quantisation under a learned distance, which is best on smooth data."""
    return Recipe(
        name, 1, prototypes, 32, 1.2, 0.3, 0.3, 1.0, on_axes=True, is_additive=False, **changes
    )


# fmt: off
# Small views with free curves are best on thresholds and on unrelated interactions.
#                              views count rank spread bend penalty gain dropouts
_ADDITIVE = Recipe("additive",   1,    1,   4,  0.7,  0.3,  6.0,  0.1)
_SEVEN    = Recipe("seven",      7,    8,   4,  0.7,  1.5,  1.5,  1.0,  0.3)
_FIFTEEN  = Recipe("fifteen",   15,    4,   4,  0.7,  1.5,  0.7,  0.7,  0.3, 0.05)
_QUICK    = Recipe("quick",      3,   12,   4,  0.7,  1.5,  1.5,  1.0,  0.1)
_WIDE     = Recipe("wide",      15,    2,   8,  1.0,  1.5,  0.3,  0.8,  0.2, 0.05, rate=2.0)
_HOT      = Recipe("hot",        7,    8,   8,  1.2,  1.5,  0.3,  1.0,  0.15, rate=2.5)
_THINNED  = Recipe("thinned",    7,    4,   8,  1.0,  1.0,  0.3,  1.0,  0.2, 0.2, rate=2.0)
# A number's scores are no logits, and every wobble in them is an error.
_CURVES   = Recipe("curves",     1,    1,   4,  0.7,  1.5,  1.5,  1.0)
_FEW      = Recipe("few",        3,    2,   4,  0.7,  1.5,  1.5,  0.4)
_SMOOTH   = Recipe("smooth",     3,    8,  32,  1.2,  0.6,  0.3,  0.4,  on_axes=True)
_LOCAL    = Recipe("local",      3,   32,   8,  1.5,  1.0,  0.3,  0.4)
_BENT     = Recipe("bent",       7,    8,   4,  0.7,  4.0,  0.5,  0.4,  0.05)
_BRIEF    = Recipe("brief",      3,   12,   4,  0.7,  1.5,  0.7,  0.4,  0.015)
_CROWDED  = Recipe("crowded",    3,   64,   8,  2.5,  1.5,  0.1,  0.4,  0.05, rate=1.5)
_KINKED   = Recipe("kinked",    15,    8,   4,  1.2,  3.0,  0.2,  0.3,  0.05, rate=1.5)
# Most of what words tell simply adds up.
_WORDS    = Recipe("words",      1,    1,   4,  0.7,  1.5,  1.5,  1.0,  0.0, 0.5, rate=0.3)
_LINEAR   = Recipe("linear",     1,    1,   4,  0.7,  1.5,  5.0,  0.1,  0.0, 0.0, rate=0.5)
_PHRASES  = Recipe("phrases",    3,    2,   4,  0.7,  1.5,  1.5,  1.0,  0.3, 0.3, rate=0.3)
# For shapes alone. Members with prototypes would cost more, and teach what no shape can follow.
_GENTLE   = Recipe("gentle",     1,    1,   4,  0.7,  0.3,  4.0,  0.0,  rate=2.0)
_SHARP    = Recipe("sharp",      1,    1,   4,  0.7,  3.0,  0.1,  0.0,  rate=3.0)
# Students learn from targets without noise, so they need next to no penalty. The smallest has
# some, or it would share out an interaction among its attributes at random.
SHAPES    = Recipe("shapes",     1,    1,   4,  0.7,  1.5,  0.01, 0.0)
_TINY     = Recipe("tiny",       1,    1,  12,  0.7,  1.5,  0.5,  0.5,  0.0, 0.02)
_SMALL    = Recipe("small",      3,    2,   8,  0.7,  1.5,  0.01, 1.0)
_LARGE    = Recipe("large",      7,    8,   8,  1.2,  1.5,  0.01, 0.5)
_HUGE     = Recipe("huge",      15,   16,   8,  1.2,  1.5,  0.01, 0.5)
# fmt: on
_PLAIN, _LVQ = _lvq("plain", 1, is_restrained=True), _lvq("lvq", 4, is_restrained=True)
_MANY = _lvq("many", 32)
_CLASSES = [_PLAIN, _SEVEN, _LVQ, _MANY, _ADDITIVE, _FIFTEEN]
_NUMBERS = [_SMOOTH, _BENT, _CURVES, _FEW, _LOCAL]
_SPARSE = [_WORDS, _LINEAR, _PHRASES]
# For the options `map` and `epochs`, where they forbid learned curves.
RESTRICTED = [_lvq(f"restricted {count}", count) for count in (1, 2, 4)]
NUMBER_GAIN = 0.4  # multiplies a student's gain, for a number


class Effort(NamedTuple):
    """The first two recipes of a committee also decide whether attributes are screened."""

    classes: list[Recipe]
    numbers: list[Recipe]
    sparse: list[Recipe]
    students: list[Recipe]  # the smallest first
    held_out_rows: int  # all recipes train on so many folds as hold these out
    further_folds: int  # and those that get a weight on so many more, up to five in all
    most_steps: int  # of the usual width, for a member, unless they make under three passes
    student_rows: int  # real and synthetic
    student_steps: int
    tolerance: float  # the share of the committee's loss that a smaller student may cost
    swarm_size: int = 0  # particles that propose further recipes
    sampling: float = 1.0  # multiplies the samples of rows that describe the model

    def for_shapes_alone(self) -> "Effort":
        """A student of its members' own kind has little to learn."""
        members = [_GENTLE, _SHARP]
        rows = self.student_rows * 3 // 8
        steps = self.student_steps // 2
        return self._replace(
            classes=members, numbers=members, student_rows=rows, student_steps=steps
        )


EFFORTS = {
    "fast": Effort(
        [_PLAIN, _QUICK, _ADDITIVE],
        [_lvq("plain", 1), _BRIEF],
        _SPARSE[:2],
        [_TINY, _SMALL],
        held_out_rows=1000,
        further_folds=1,
        most_steps=700,
        student_rows=6000,
        student_steps=300,
        tolerance=0.01,
        sampling=0.25,
    ),
    "normal": Effort(
        _CLASSES,
        _NUMBERS,
        _SPARSE,
        [_TINY, _SMALL, _LARGE],
        held_out_rows=5000,
        further_folds=2,
        most_steps=4000,
        student_rows=32_000,
        student_steps=2200,
        tolerance=0.003,
    ),
    "best": Effort(
        [*_CLASSES, _WIDE, _HOT, _THINNED, _lvq("most", 128)],
        [*_NUMBERS, _CROWDED, _KINKED, _MANY, _ADDITIVE],
        _SPARSE,
        [_SMALL, _HUGE],
        held_out_rows=16_000,
        further_folds=4,
        most_steps=8000,
        student_rows=128_000,
        student_steps=6000,
        tolerance=0.0005,
        swarm_size=6,
    ),
}
# For the model of a regression's errors, on which its intervals rest.
ERROR_RECIPE, ERROR_ROWS, ERROR_STEPS = _CURVES, 8000, 114
