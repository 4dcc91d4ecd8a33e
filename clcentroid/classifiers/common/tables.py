"""Tables in a model's text."""

from collections.abc import Iterable, Sequence


def aligned_table(title: str, rows: Iterable[Sequence[str]]) -> str:
    """An underlined title, then the rows with their columns aligned to the right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    return "\n".join([title, "-" * len(title), "", *lines, ""])
