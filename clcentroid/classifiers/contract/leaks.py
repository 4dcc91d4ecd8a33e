"""Warning of attributes that make a model look better than it will be."""

import shlex
from collections.abc import Sequence

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.notices import is_first_notice
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.suspects import suspects
from clcentroid.errors import listed, log, quoted
from clcentroid.notices import is_silenced

_MOST_NAMES = 4


def warn_about_leaks(data: Instances, said: set[object] | None = None) -> None:
    """Once for a table. With `said`, which it adds to, once for all tables with the same names."""
    if is_silenced("leaks"):
        return
    identifiers, leaks = suspects(data)
    for attributes, text in (identifiers, _identifier_text), (leaks, _leak_text):
        names = [attribute.name for attribute in filter(is_first_notice, attributes)]
        finding = text, *data.attribute_names()
        if names and finding not in (said or ()):
            log.warning("%s: %s", data.source, text(names, data.class_attribute))
            if said is not None:
                said.add(finding)


def _identifier_text(names: Sequence[str], _: Attribute) -> str:
    subject = "looks like an identifier" if len(names) == 1 else "look like identifiers"
    return (
        f"{listed(names, _MOST_NAMES)} {subject}, with a new value in nearly every row; "
        f"{_remedy(names)}, or validate with --time if it is a time"
    )


def _leak_text(names: Sequence[str], target: Attribute) -> str:
    subject = "alone predicts" if len(names) == 1 else "each alone predict"
    return (
        f"{listed(names, _MOST_NAMES)} {subject} {quoted(target.name)} suspiciously well, "
        f"which may be a leak; if such a value is known only after the outcome, {_remedy(names)}"
    )


def _remedy(names: Sequence[str]) -> str:
    word = shlex.quote(",".join(names[:_MOST_NAMES]))
    word = word if word.isprintable() and len(word) < 100 else "and the name"
    return f"give --ignore {word} (in Python, leave the column out)"
