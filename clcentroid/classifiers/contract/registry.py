"""Finding classifiers by name: built-ins and plugins alike come through one entry-point group."""

import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.options import declared_options
from clcentroid.compatibility import MOVED
from clcentroid.errors import ClcentroidError, describe, log, quoted, suggestion_or_choices

GROUP = "clcentroid.classifiers"

# Flags of the commands that also take a classifier's options, and of Weka's command line.
RESERVED_FLAGS = frozenset(
    """
    -c --class -classifications --classifications -d --save -distribution --distribution
    -do-not-output-per-class-statistics --no-class-details -g --graph -h --help -i -k --information
    -l --load -m --costs -no-cv --no-cv -o --no-model -p --predictions -preserve-order
    --preserve-order -s --split-seed -split-percentage --split-percentage -t --train -T --test
    -threshold-file --threshold-file -threshold-label --threshold-label -v --no-training-statistics
    -x --folds --device --ignore --jobs --json --nominal --numeric --output --quiet
    --scheduler --separator --decimal --header-line --version --
    """.split()  # noqa: SIM905 - a list of these would take a page
)

_registered: dict[str, type[Classifier]] = {}


def create(name: str, /, **options: Any) -> Classifier:
    """An untrained classifier. It also takes `device`, `jobs`, `scheduler` and `progress`."""
    model = classifier_class(name)(**options)
    model._registered_as = name.lower()
    model._check_options()
    return model


def available() -> list[str]:
    """The names that `create` accepts. A plugin that cannot be loaded is reported and left out."""
    names = []
    for name in known_names():
        try:
            classifier_class(name)
            names.append(name)
        except ClcentroidError as error:
            log.warning("%s", error)
    return names


def register(name: str, classifier: type[Classifier]) -> None:
    """Add a classifier to this process. Registering again replaces it, as a notebook needs."""
    if name.lower() in _installed():
        raise ClcentroidError(f"the name {quoted(name)} is taken by an installed classifier")
    _registered[name.lower()] = _checked(name, classifier)


def known_names() -> list[str]:
    return sorted({*_installed(), *_registered})


def classifier_class(name: str) -> type[Classifier]:
    if not isinstance(name, str) or name.lower() not in known_names():
        hint = suggestion_or_choices(str(name), known_names())
        raise ClcentroidError(f"unknown classifier {quoted(str(name))}{hint}")
    return _registered.get(name.lower()) or _load(_installed()[name.lower()])


def name_of(classifier: type[Classifier]) -> str | None:
    target = f"{classifier.__module__}:{classifier.__qualname__}"
    names = [name for name, known in _registered.items() if known is classifier]
    names += [name for name, entry in _installed().items() if _target(entry) == target]
    return names[0] if names else None


def provider(name: str) -> str | None:
    """The installed package that offers a classifier."""
    return _package(_installed()[name]) if name in _installed() else None


@cache
def _installed() -> dict[str, EntryPoint]:
    entries: dict[str, EntryPoint] = {}
    for entry in sorted(
        entry_points(group=GROUP), key=lambda e: (_package(e) != "clcentroid", _package(e))
    ):
        first = entries.setdefault(entry.name.lower(), entry)
        if first.value != entry.value:
            log.warning(
                "the classifier %s of package %s is ignored: package %s has one of that name",
                *(quoted(entry.name), _package(entry), _package(first)),
            )
    return entries


@cache
def _load(entry: EntryPoint) -> type[Classifier]:
    try:
        return _checked(entry.name, entry.load())
    except (Exception, SystemExit) as error:
        raise ClcentroidError(
            f"the classifier {quoted(entry.name)} of package {_package(entry)} "
            f"cannot be loaded: {describe(error)}"
        ) from error


def _target(entry: EntryPoint) -> str:
    """After `git pull`, an editable install still has the entry points that it began with."""
    return f"{MOVED.get(entry.module, entry.module)}:{entry.attr}"


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else "unknown"


def _checked(name: str, classifier: Any) -> type[Classifier]:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ClcentroidError(
            f"{quoted(name)} cannot name a classifier: use letters, digits, - and _"
        )
    if not (isinstance(classifier, type) and issubclass(classifier, Classifier)):
        raise ClcentroidError(f"{classifier!r} is not a subclass of clcentroid.Classifier")
    taken = set(RESERVED_FLAGS)
    for option in declared_options(classifier).values():
        if option.name != "seed" and (
            hasattr(Classifier, option.name) or option.name in ("run", "progress")
        ):
            raise ClcentroidError(
                f"the option {option.name} of {name} hides a member of Classifier"
            )
        if clash := taken.intersection(option.flags):
            raise ClcentroidError(
                f"the option {option.name} of {name} has the flag {min(clash)}, which is taken"
            )
        taken.update(option.flags)
    return classifier
