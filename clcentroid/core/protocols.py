"""What some classifiers offer beyond the base class. Callers ask with `isinstance`.

A classifier need not inherit from these: having the member is enough.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeGuard, cast, runtime_checkable

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.shapes import Shapes
from clcentroid.inspection.trees import Rules
from clcentroid.scoring import Description


def offers(model: object, method: str) -> TypeGuard[Any]:
    """A plugin may use the same name for an option or for an array."""
    return callable(getattr(model, method, None))


def segments_of(model: object) -> Segments | None:
    return model.segments() if offers(model, "segments") else None


def relevance_of(model: object) -> dict[str, float] | None:
    return model.relevance() if offers(model, "relevance") else None


@runtime_checkable
class HasPrototypes(Protocol):
    def prototypes(self) -> Instances:
        """A row for each prototype, with the training attributes, in the data's own units."""


@runtime_checkable
class HasViews(Protocol):
    def prototype_views(self) -> Ints:
        """For each of `prototypes()` its view, from 1: a set that shares out all rows by itself."""


@runtime_checkable
class HasSegments(Protocol):
    def segments(self) -> Segments:
        """The groups of training rows around the prototypes, and what sets each apart."""


def rules_of(model: object) -> Rules | None:
    return model.rules() if offers(model, "rules") else None


@runtime_checkable
class HasRelevance(Protocol):
    def relevance(self) -> dict[str, float]:
        """Each attribute's share in the decisions, by name, largest first."""


@runtime_checkable
class HasShapes(Protocol):
    def shapes(self) -> Shapes:
        """For each attribute's name, a table of its effect."""


def required_shapes(model: Any) -> Shapes:
    if not offers(model, "shapes"):
        raise ClcentroidError(f"{model.name} has no shapes; cooperative has")
    return cast(Shapes, model.shapes())


def shapes_of(model: Any) -> Shapes | None:
    """None too for a model that was stored, or trained, without them."""
    try:
        return required_shapes(model)
    except ClcentroidError:
        return None


@runtime_checkable
class HasProfile(Protocol):
    def training_profile(self) -> Profile | None:
        """How each attribute was distributed in training. None if the model's file holds none."""


def training_profile(model: object) -> Profile | None:
    return model.training_profile() if offers(model, "training_profile") else None


@runtime_checkable
class HasNovelty(Protocol):
    def novelty(self, data: Instances) -> Floats:
        """For each row, the share of the training rows that are more typical."""


@runtime_checkable
class HasContributions(Protocol):
    def contributions(self, data: Instances) -> Floats:
        """Rows × outputs × (predictors + 1), the base value last. They add up to the predicted
        number, or to each class's score, whose softmax is the distribution.
        """


@runtime_checkable
class HasLoss(Protocol):
    def loss_sums(self, data: Instances, actual: Floats) -> dict[str, tuple[float, float]]:
        """For each measure that suits a number's loss, a sum over the rows, and its divisor."""


@runtime_checkable
class Exportable(Protocol):
    def export_description(self) -> Description:
        """The steps from a row's attributes to its prediction, for any target to be written."""


@runtime_checkable
class Updatable(Protocol):
    def update(self, data: Instances) -> Any:
        """Carry on training with new rows. Classes keep the order of `data`, if it has them all."""


@runtime_checkable
class HasHistory(Protocol):
    @property
    def history(self) -> Sequence[Any]:
        """A named tuple for each step of training.

        The first field counts the steps, fields that end in `_error` are shares, `chosen` marks
        the step that was kept, and any others are counts. For a numeric class, an error is a share
        of the loss that a constant prediction has.
        """
