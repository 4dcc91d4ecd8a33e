"""Making classifiers: by name, or from a model file, which may hold anything."""

import os
import re
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from clcentroid.core import catalogue, model_file
from clcentroid.core.capabilities import check_class, is_usable
from clcentroid.core.classifier import Classifier, capabilities_of
from clcentroid.core.model_file import Json, UnusableFileError
from clcentroid.core.options import declared_options
from clcentroid.data.columns.dates import date_pattern
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe, log, quoted, require, require_choice
from clcentroid.files import PathLike
from clcentroid.scoring.state import State

# Flags of the commands that also take a classifier's options, and of Weka's command line.
# Never add one: a plugin may have it already, and its own flag then comes before the command's.
RESERVED_FLAGS = frozenset(
    """
    -c --class -classifications --classifications -d --save -distribution --distribution
    -do-not-output-per-class-statistics --no-class-details -g --graph -h --help -i -k --information
    -l --load -m --costs -no-cv --no-cv -o --no-model -p --predictions -preserve-order
    --preserve-order -s --split-seed -split-percentage --split-percentage -t --train -T --test
    -threshold-file --threshold-file -threshold-label --threshold-label -v --no-training-statistics
    -x --folds --device --ignore --jobs --json --nominal --numeric --output --quiet
    --scheduler --separator --decimal --header-line --date-order --version --
    """.split()  # noqa: SIM905 - a list of these would take a page
)


def create(name: str, /, **options: Any) -> Classifier:
    """An untrained classifier. It also takes `device`, `jobs`, `scheduler` and `progress`."""
    model = classifier_class(name)(**options)
    model._registered_as = name.lower()
    model._check_options()
    return model


def available() -> list[str]:
    """The names that `create` accepts. A plugin that cannot be loaded is reported and left out."""
    names = []
    for name in catalogue.known_names():
        try:
            classifier_class(name)
            names.append(name)
        except ClcentroidError as error:
            log.warning("%s", error)
    return names


def register(name: str, classifier: type[Classifier]) -> None:
    """Add a classifier to this process. Registering again replaces it, as a notebook needs."""
    if name.lower() in catalogue.installed():
        raise ClcentroidError(f"the name {quoted(name)} is taken by an installed classifier")
    catalogue.registered[name.lower()] = _checked(name, classifier)


def classifier_class(name: str) -> type[Classifier]:
    require_choice(name := str(name).lower(), catalogue.known_names(), "classifier")
    return catalogue.registered.get(name) or _load(catalogue.installed()[name])


@cache
def _load(entry: EntryPoint) -> type[Classifier]:
    try:
        return _checked(entry.name, entry.load())
    except (Exception, SystemExit) as error:
        raise ClcentroidError(
            f"the classifier {quoted(entry.name)} of package {catalogue.package_of(entry)} "
            f"cannot be loaded: {describe(error)}"
        ) from error


def _checked(name: str, classifier: Any) -> type[Classifier]:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ClcentroidError(f"{quoted(name)} cannot name a classifier: use letters, digits and -")
    if not (isinstance(classifier, type) and issubclass(classifier, Classifier)):
        raise ClcentroidError(f"{classifier!r} is not a subclass of clcentroid.Classifier")
    taken = set(RESERVED_FLAGS)
    for option in declared_options(classifier).values():
        subject = f"the option {option.name} of {name}"
        is_member = hasattr(Classifier, option.name) or option.name in ("run", "progress")
        if is_member and option.name != "seed":
            raise ClcentroidError(f"{subject} hides a member of Classifier")
        if clash := taken.intersection(option.flags):
            raise ClcentroidError(f"{subject} has the flag {min(clash)}, which is taken")
        taken.update(option.flags)
    return classifier


def load_model(path: PathLike) -> Classifier:
    """Read a saved model. This needs no OpenCL device, and runs no code from the file."""
    require(path, str | os.PathLike, "the model file")
    try:
        with Path(path).open("rb") as file:
            return read_model(file, str(path))
    except OSError as error:
        raise ClcentroidError(f"cannot read {path}: {describe(error)}") from error


def read_model(file: BinaryIO, name: str) -> Classifier:
    try:
        with np.errstate(all="ignore"):  # a trial prediction shows what wrong numbers lead to
            return model_file.read(file, _trained)
    except UnusableFileError as error:
        raise ClcentroidError(f"{name} {error}") from None
    except Exception as error:  # whatever zipfile or a classifier makes of what it did not write
        raise ClcentroidError(f"{name} is a damaged model file ({describe(error)})") from error


def _trained(entry: Json, header: Instances, state: State) -> Classifier:
    for attribute in header.attributes:
        if not is_usable(attribute):
            raise ValueError("an attribute is neither numeric nor nominal")
        date_pattern(attribute.date_format)  # refuses a wrong one
    model, package = _untrained(entry), entry["package"]
    if state.version > model.state_version:
        raise UnusableFileError(f"was saved by a newer {model.name}; upgrade {package or 'it'}")
    check_class(header, capabilities_of(model), model.name)
    model._restore(header, state)
    # A state whose parts do not fit together should fail now, not on the user's data.
    columns = [[1 if own.is_numeric else 0 if own.values else -1] for own in header.attributes]
    row = Instances(header.attributes, columns, class_index=header.class_index)
    said, target = model.distributions_for_instances(row), header.class_attribute
    is_possible = ~np.isinf(said) if target.is_numeric else (said >= 0) & (said <= 1.001)
    if said.shape != (1, 1 if target.is_numeric else header.num_classes) or not is_possible.all():
        raise ValueError("its state does not fit its header")
    return model


def _untrained(specification: Json) -> Classifier:
    name, package = specification["name"], specification["package"]
    if name not in catalogue.known_names():
        remedy = f"install or upgrade {package}" if package else "register it first"
        raise UnusableFileError(f"needs the classifier {quoted(name)}; {remedy}")
    options = specification["options"]
    bases = {key: _untrained(value) for key, value in options.items() if isinstance(value, dict)}
    try:
        return create(name, **options | bases)
    except ClcentroidError as error:
        raise UnusableFileError(f"cannot be used with this installation: {error}") from error
