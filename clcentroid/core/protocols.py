"""Asking a model for what only some classifiers have. docs/how-to/plugins.md lists the methods.

Each function gives None for a model without the method, or one whose file or options lack the part.
"""

from contextlib import suppress
from typing import Any, TypeGuard, cast

from clcentroid.errors import ClcentroidError
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.shapes import Shapes
from clcentroid.inspection.trees import Rules


def offers(model: object, method: str) -> TypeGuard[Any]:
    """A plugin may use the same name for an option or for an array."""
    return callable(getattr(model, method, None))


def segments_of(model: object) -> Segments | None:
    return model.segments() if offers(model, "segments") else None


def relevance_of(model: object) -> dict[str, float] | None:
    return model.relevance() if offers(model, "relevance") else None


def rules_of(model: object) -> Rules | None:
    return model.rules() if offers(model, "rules") else None


def training_profile(model: object) -> Profile | None:
    return model.training_profile() if offers(model, "training_profile") else None


def shapes_of(model: object) -> Shapes | None:
    with suppress(ClcentroidError):
        return required_shapes(model)
    return None


def required_shapes(model: Any) -> Shapes:
    if not offers(model, "shapes"):
        raise ClcentroidError(f"{model.name} has no shapes; cooperative has")
    return cast(Shapes, model.shapes())
