"""Classifiers from model files, which may hold anything."""

from dataclasses import replace

import numpy as np

from clcentroid.classifiers.contract import catalogue, registry
from clcentroid.classifiers.contract.base import Classifier, capabilities_of
from clcentroid.classifiers.contract.capabilities import check_class, is_usable
from clcentroid.classifiers.persistence.archive import Json, damaged
from clcentroid.classifiers.persistence.model_file import SavedModel, read_model_file
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.files import PathLike


class _UnsupportedError(Exception):
    """The file is sound, but this installation cannot use it."""


def load_model(path: PathLike) -> Classifier:
    """Read a saved model. This needs no OpenCL device, and runs no code from the file."""
    saved = read_model_file(path)
    try:
        with np.errstate(all="ignore"):  # a trial prediction shows what wrong numbers lead to
            return _trained(saved)
    except _UnsupportedError as error:
        raise ClcentroidError(f"{path} {error}") from None
    except Exception as error:  # whatever a classifier makes of a state that it did not write
        raise damaged(path, error) from error


def _trained(saved: SavedModel) -> Classifier:
    _check_header(saved.header)
    model = _untrained(saved.specification)
    if saved.state.version > model.state_version:
        package = saved.specification["package"]
        raise _UnsupportedError(f"was saved by a newer {model.name}; upgrade {package or 'it'}")
    check_class(saved.header, capabilities_of(model), model.name)
    children = {name: _trained(child) for name, child in saved.state.children.items()}
    model._restore(saved.header, replace(saved.state, children=children))
    _try_predicting(model)
    return model


def _untrained(specification: Json) -> Classifier:
    name, package = specification["name"], specification["package"]
    if name not in catalogue.known_names():
        remedy = f"install or upgrade {package}" if package else "register it first"
        raise _UnsupportedError(f"needs the classifier {quoted(name)}; {remedy}")
    options = {
        key: _untrained(value) if isinstance(value, dict) else value
        for key, value in specification["options"].items()
    }
    try:
        return registry.create(name, **options)
    except ClcentroidError as error:
        raise _UnsupportedError(f"cannot be used with this installation: {error}") from error


def _check_header(header: Instances) -> None:
    for attribute in header.attributes:
        if not is_usable(attribute):
            raise ValueError("an attribute is neither numeric nor nominal")
        date_pattern(attribute.date_format)


def _try_predicting(model: Classifier) -> None:
    """A state whose parts do not fit together should fail now, not on the user's data."""
    header = model.header
    columns = [
        [0 if attribute.is_numeric or attribute.values else -1] for attribute in header.attributes
    ]
    row = Instances(header.attributes, columns, class_index=header.class_index)
    said = model.distributions_for_instances(row)
    if header.class_attribute.is_numeric:
        fits = said.shape == (1, 1) and not np.isinf(said).any()
    else:
        fits = said.shape == (1, header.num_classes) and bool(((said >= 0) & (said <= 1.001)).all())
    if not fits:
        raise ValueError("its state does not fit its header")
