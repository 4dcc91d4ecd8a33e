"""Tables as HTML, for the `_repr_html_` by which an object displays itself in a notebook."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from numbers import Integral

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 60, 30, 200

Cell = str | float


def html_table(
    heading: Sequence[Cell], rows: Iterable[Sequence[Cell]], caption: str = "", left: int = 0
) -> str:
    """The first `left` columns are aligned to the left. What is too long or too wide is cut."""
    shown = list(islice(rows, MOST_ROWS + 1))
    if len(shown) > MOST_ROWS:
        shown[-1] = ["…"] * len(heading)

    def line(tag: str, cells: Sequence[Cell]) -> str:
        kept = cells if len(cells) <= MOST_COLUMNS else [*cells[:MOST_COLUMNS], "…"]
        return "<tr>{}</tr>".format("".join(
            f'<{tag} style="text-align:{"left" if place < left else "right"}">{_text(cell)}</{tag}>'
            for place, cell in enumerate(kept)
        ))  # fmt: skip

    title = f'<caption style="caption-side:top;text-align:left">{_text(caption)}</caption>'
    body = "\n".join(line("td", row) for row in shown)
    return _block(
        f"<table>{title if caption else ''}\n<thead>{line('th', heading)}</thead>\n"
        f"<tbody>{body}</tbody></table>"
    )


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
