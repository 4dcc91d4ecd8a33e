"""Tables as plain text."""

from collections.abc import Iterable, Sequence


def aligned_lines(rows: Iterable[Sequence[str]], left: int = 0) -> list[str]:
    """The first `left` columns are aligned to the left, and the others to the right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])])
        for row in rows
    ]


def aligned_table(title: str, rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([title, "-" * len(title), "", *aligned_lines(rows), ""])
