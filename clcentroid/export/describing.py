"""Asking a model for the description that its exports are written from."""

from typing import Protocol

from clcentroid.classifiers.contract.protocols import Exportable
from clcentroid.classifiers.description import Description
from clcentroid.classifiers.description.checks import check_description
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed

_PREDICTING = {"_distributions", "_classify", "_predict_numbers"}


class Model(Protocol):
    """A classifier, whose class cannot be imported here because it imports the exports."""

    @property
    def name(self) -> str: ...

    @property
    def header(self) -> Instances: ...


def description_of(model: Model) -> Description:
    """Of a trained classifier, once it is found sound."""
    name = model.name
    if not isinstance(model, Exportable):
        raise ClcentroidError(
            f"{name} cannot be exported; cooperative, single, stepwise and j48 can, "
            "and so can a plugin that has the method export_description"
        )
    for owner in type(model).__mro__:
        if "export_description" in vars(owner):
            break
        if own := _PREDICTING & vars(owner).keys():
            raise ClcentroidError(
                f"{name} cannot be exported: it has its own {min(own)}, "
                "but inherits export_description, which describes other predictions"
            )
    header = model.header
    if texts := list(dict.fromkeys(a.text for a in header.attributes if a.text is not None)):
        raise ClcentroidError(
            f"this model counts the words of {listed(texts)}, and text cannot be exported"
        )
    description = model.export_description()
    try:
        check_description(description)
    except ValueError as fault:
        raise ClcentroidError(f"the description of {name} is wrong: {fault}") from None
    return description
