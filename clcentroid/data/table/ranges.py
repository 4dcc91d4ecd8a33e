"""Attributes as the command line names them: by name, or by position from 1."""

from collections.abc import Sequence

from clcentroid.data.table.names import TypedPosition, find_as_spelled
from clcentroid.errors import ClcentroidError, quoted


def position_or_name(word: str) -> str | int:
    """`first`, `last` or a number from 1, as a Python index; any other word is a name."""
    if word.isdecimal():
        if int(word) == 0:
            raise ClcentroidError("attributes are numbered from 1")
        return TypedPosition(int(word) - 1)
    return {"first": TypedPosition(0), "last": -1}.get(word, word)


def attribute_range(text: str, names: Sequence[str], source: str) -> list[int]:
    """The ascending positions in a list such as "1,3-5,age,7-last". "0" is none."""

    def position(word: str) -> int:
        return find_as_spelled(names, position_or_name(word.strip()), source)

    if text == "0":
        return []
    chosen: set[int] = set()
    for part in [text] if text in names else text.split(","):
        first, dash, last = part.partition("-")
        if part in names or not dash:
            chosen.add(position(part))
        elif position(first) <= position(last):
            chosen.update(range(position(first), position(last) + 1))
        else:
            raise ClcentroidError(f"the range {quoted(part)} runs backwards")
    return sorted(chosen)
