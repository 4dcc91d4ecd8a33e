"""Tables for a terminal or a notebook, whatever the names and labels hold, and progress bars."""

import math
import shutil
import unicodedata
from collections.abc import Iterable, Sequence
from html import escape
from itertools import chain, islice, repeat
from numbers import Integral
from typing import NoReturn

from tqdm import tqdm

from clcentroid.errors import printable as printable

_EMOJI_STYLE = "\ufe0f"  # makes the character before it two columns wide
_GAP = "  "
_NARROWEST = 20

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 60, 30, 200

Cell = str | float


def terminal_width() -> int:
    """COLUMNS if that is set, and 80 if the output goes to no terminal."""
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def shortened(text: str, most: int = 60) -> str:
    """A user's text on one line of about so many columns at most, and never blank."""
    line = printable(text if text.strip() else f"'{text}'")
    if (width := width_of(line)) <= most:
        return line
    half = max(most * len(line) // width // 2, 2)
    return f"{line[:half]}…{line[1 - half :]}"


def letters(index: int) -> str:
    """a to z, then aa, ab and so on."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def width_of(text: str) -> int:
    """In a terminal's columns."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def wrapped(text: str, width: int) -> list[str]:
    """Broken at spaces, and within a word only if that is wider than a line."""
    if width_of(text) <= width:
        return [text]
    lines = [""]
    for word in text.split(" "):
        joined = f"{lines[-1]} {word}" if lines[-1] else word
        if width_of(joined) <= width:
            lines[-1] = joined
            continue
        lines += [""] * bool(lines[-1])
        for character in word:
            lines += [""] * (bool(lines[-1]) and width_of(lines[-1] + character) > width)
            lines[-1] += character
    return lines


def aligned_lines(rows: Iterable[Sequence[str]], left: int = 0) -> list[str]:
    """The first `left` columns are aligned to the left, and the others to the right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = _widths(cells)
    return [_line(row, widths, "<" * left + ">" * (len(widths) - left)) for row in cells]


def fitted_lines(rows: Sequence[Sequence[str]], sides: str, width: int) -> list[str]:
    """`sides` has "<" or ">" for each column. The widest columns wrap until the table fits."""
    widths = _widths(rows)
    while sum(widths) + len(_GAP) * (len(widths) - 1) > width and max(widths) > 2:
        widths[widths.index(max(widths))] -= 1
    lines = []
    for row in rows:
        parts = list(map(_cell_lines, row, widths, sides))
        for depth in range(max(map(len, parts))):
            cells = [part[depth] if depth < len(part) else "" for part in parts]
            lines += wrapped(_line(cells, widths, sides).rstrip(), width)
    return lines


def aligned_table(title: str, rows: Iterable[Sequence[str]]) -> str:
    """Columns that do not fit the terminal follow in further blocks, each with the first one."""
    cells, width = [[cell and shortened(cell) for cell in row] for row in rows], terminal_width()
    widths, blocks = _widths(cells), [[0]]
    for column in range(1, len(widths)):
        needed = sum(widths[one] + len(_GAP) for one in blocks[-1]) + widths[column]
        blocks += [[0]] * (needed > width and len(blocks[-1]) > 1)
        blocks[-1] = [*blocks[-1], column]
    lines = heading(title, width)
    for block in blocks:
        part = [[row[column] for column in block] for row in cells]
        lines += [*fitted_lines(part, ">" * len(block), width), ""]
    return "\n".join(lines)


def heading(title: str, width: int) -> list[str]:
    return [*wrapped(title, width), "-" * min(width_of(title), width), ""]


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return int(character == _EMOJI_STYLE)
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _cell_lines(cell: str, width: int, side: str) -> list[str]:
    """Further lines are indented, so that they are not taken for further rows."""
    if side == ">" or width_of(cell) <= width or width < 12:
        return wrapped(cell, width)
    first = wrapped(cell, width)[0]
    rest = cell.partition(first)[2].lstrip()
    return [first, *(_GAP + line for line in wrapped(rest, width - len(_GAP)))]


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(width_of, column)) for column in zip(*rows, strict=True)]


def _line(cells: Sequence[str], widths: Sequence[int], sides: str) -> str:
    return _GAP.join(
        format(cell, f"{side}{max(width + len(cell) - width_of(cell), 1)}")
        for cell, width, side in zip(cells, widths, sides, strict=True)
    )


def html_table(
    heading: Sequence[Cell], rows: Iterable[Sequence[Cell]], caption: str = "", left: int = 0
) -> str:
    """The first `left` columns are aligned to the left. What is too long or too wide is cut."""
    shown = list(islice(rows, MOST_ROWS + 1))
    if len(shown) > MOST_ROWS:
        shown[-1] = ["…"] * len(heading)

    def line(tag: str, cells: Sequence[Cell]) -> str:
        kept = cells if len(cells) <= MOST_COLUMNS else [*cells[:MOST_COLUMNS], "…"]
        sides = zip(chain(["left"] * left, repeat("right")), map(_text, kept), strict=False)
        return "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in sides)

    title = f'<caption style="caption-side:top;text-align:left">{_text(caption)}</caption>'
    body = "\n".join(f"<tr>{line('td', row)}</tr>" for row in shown)
    head = f"{title if caption else ''}\n<thead><tr>{line('th', heading)}</tr></thead>"
    return _block(f"<table>{head}\n<tbody>{body}</tbody></table>")


def html_paragraph(text: str) -> str:
    return _block(f"<p>{_text(text, 5 * MOST_CHARACTERS)}</p>")


def html_lines(text: str) -> str:
    """Text whose layout matters."""
    lines = text.splitlines()
    shown = [*lines[:MOST_ROWS], "…"] if len(lines) > MOST_ROWS else lines
    return _block("<pre>{}</pre>".format("\n".join(map(_text, shown))))


def _block(markup: str) -> str:
    # These classes keep MathJax 2 and 3 from typesetting a label such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{markup}</div>\n'


def _text(cell: Cell, most: int = MOST_CHARACTERS) -> str:
    if isinstance(cell, str):
        return escape(cell if len(cell) <= most else cell[:most] + "…")
    if math.isnan(cell):
        return "?"
    is_count = isinstance(cell, Integral) or 1000 <= abs(cell) < 1e15
    return f"{cell:,.0f}" if is_count else f"{cell:.4g}"


def progress_bar(shown: bool, title: str, unit: str, total: int | None = None) -> "tqdm[NoReturn]":
    """A bar that removes itself when closed, and does nothing unless `shown`."""
    return tqdm(desc=title, unit=unit, total=total, disable=not shown, leave=False)
