"""The names of classifiers: built-ins and plugins alike come through one entry-point group."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from clcentroid.errors import log, quoted

GROUP = "clcentroid.classifiers"

registered: dict[str, type] = {}  # in this process only


def known_names() -> list[str]:
    return sorted({*installed(), *registered})


def name_of(classifier: type) -> str | None:
    names = (name for name, known in registered.items() if known is classifier)
    return next(names, None) or installed_name(classifier)


def installed_name(classifier: type) -> str | None:
    place = classifier.__module__, classifier.__qualname__
    return next((name for name, e in installed().items() if (e.module, e.attr) == place), None)


def provider(name: str | None) -> str | None:
    """The installed package that offers a classifier."""
    return package_of(installed()[name]) if name in installed() else None


@cache
def installed() -> dict[str, EntryPoint]:
    entries: dict[str, EntryPoint] = {}
    found = entry_points(group=GROUP)
    for entry in sorted(found, key=lambda e: (package_of(e) != "clcentroid", package_of(e))):
        first = entries.setdefault(entry.name.lower(), entry)
        if first.value != entry.value:
            log.warning(
                f"the classifier {quoted(entry.name)} of package {package_of(entry)} is ignored: "
                f"package {package_of(first)} has one of that name"
            )
    return entries


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else "unknown"
