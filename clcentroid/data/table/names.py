"""Finding the attributes that a user means by names or positions."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from clcentroid.data.columns.conversion import name_positions
from clcentroid.data.interop.named import name_text
from clcentroid.errors import ClcentroidError, listed, log, quoted, suggestion

Names = str | int | Sequence[str | int]  # of attributes, or their positions from 0


class TypedPosition(int):
    """A position from 0 that was typed on the command line, where positions count from 1."""


def find_attribute(names: Sequence[str], wanted: Hashable, source: str = "the data") -> int:
    """The position among `names` of a name, or of a position that may count from the end.

    A whole number is a name only where it cannot be a position, as 2024 seldom can.
    """
    count, name = len(names), name_text(wanted + 1 if isinstance(wanted, TypedPosition) else wanted)
    if isinstance(wanted, int | np.integer) and (name not in names or -count <= wanted < count):
        position = from_start(int(wanted), count, source)
        is_ambiguous = name in names and names[position] != name and position == wanted
        if is_ambiguous and not isinstance(wanted, TypedPosition):
            log.warning(
                f"{source}: {name} is taken for a position, that of {quoted(names[position])}; "
                f"for the attribute of that name, give {name!r}"
            )
        return position
    if name not in names:
        hint = suggestion(name, names) or f"; it has {listed(names)}"
        raise ClcentroidError(f"{source} has no attribute {quoted(name)}{hint}")
    return names.index(name)


def find_as_spelled(names: Sequence[str], wanted: Hashable, source: str) -> int:
    """In a file, where the only name that is like the wanted one will do."""
    place = name_positions([wanted], names)[0] if isinstance(wanted, str) else -1
    return place if place >= 0 else find_attribute(names, wanted, source)


def from_start(position: int, count: int, source: str) -> int:
    if not -count <= position < count:
        raise ClcentroidError(f"{source} has only {count} attributes")
    return int(position) % count


def unused_name(name: str, taken: Collection[str], mark: str = "'") -> str:
    return unused_name(name + mark, taken, mark) if name in taken else name


def position_or_name(word: str) -> str | int:
    """`first`, `last` or a number from 1, as a Python index; any other word is a name."""
    if word.isdecimal():
        if int(word) == 0:
            raise ClcentroidError("attributes are numbered from 1")
        return TypedPosition(int(word) - 1)
    return {"first": TypedPosition(0), "last": -1}.get(word, word)


def attribute_range(text: str, names: Sequence[str], source: str, sort: bool = True) -> list[int]:
    """The positions in a list such as "1,3-5,age,7-last", each once. "0" is none."""

    def position(word: str) -> int:
        return find_as_spelled(names, position_or_name(word.strip()), source)

    if text == "0":
        return []
    chosen: list[int] = []
    for part in [text] if text in names else text.split(","):
        first, dash, last = part.partition("-")
        if part in names or not dash:
            chosen.append(position(part))
        elif position(first) <= position(last):
            chosen.extend(range(position(first), position(last) + 1))
        else:
            raise ClcentroidError(f"the range {quoted(part)} runs backwards")
    return list(dict.fromkeys(sorted(chosen) if sort else chosen))
