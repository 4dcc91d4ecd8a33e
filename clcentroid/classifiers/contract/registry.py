"""Making classifiers by name, and checking a class before it is offered under one."""

import re
from functools import cache
from importlib.metadata import EntryPoint
from typing import Any

from clcentroid.classifiers.contract import catalogue
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.options import declared_options
from clcentroid.errors import ClcentroidError, describe, log, quoted, suggestion_or_choices

# Flags of the commands that also take a classifier's options, and of Weka's command line.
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
# Newer than the plugins that may already have them, so a classifier's own flag comes first.
YIELDING_FLAGS = frozenset(
    {"--decisions", "--encoding", "--group", "--memory", "--text", "--threshold", "--time"}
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
    if not isinstance(name, str) or name.lower() not in catalogue.known_names():
        hint = suggestion_or_choices(str(name), catalogue.known_names())
        raise ClcentroidError(f"unknown classifier {quoted(str(name))}{hint}")
    return catalogue.registered.get(name.lower()) or _load(catalogue.installed()[name.lower()])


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
        raise ClcentroidError(
            f"{quoted(name)} cannot name a classifier: use letters, digits, - and _"
        )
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
