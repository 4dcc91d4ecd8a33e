"""An experiment's summary as text, Markdown, LaTeX, CSV or HTML."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.io.saving import write_csv
from clcentroid.data.table.instances import Instances
from clcentroid.display import aligned_lines, html_paragraph, html_table
from clcentroid.errors import printable

Grid = list[list[str]]

_MOST_NOTES = 20  # in a notebook
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",  # after \\ these two would be read as its arguments
    "*": "{*}",
}


class Cell(NamedTuple):
    runs: int
    mean: float
    deviation: float
    p_value: float
    mark: str  # as in Weka: v is significantly higher than the baseline, and * lower
    errors: list[str]  # one for each failed run


@dataclass(frozen=True)
class Summary:
    cells: Mapping[tuple[str, str, str], Cell]  # by measure, data set and classifier
    baseline: str
    test: str

    def grids(self) -> Iterator[Grid]:
        """For each measure: a heading row, a row for each data set, and the count of marks."""
        measures, data_sets, names = map(dict.fromkeys, zip(*self.cells, strict=True))
        for measure in measures:
            grid = [[measure, *names]]
            for data in data_sets:
                grid.append([data, *(self._text(measure, data, name) for name in names)])
            if len(names) > 1:
                grid.append(["(v/ /*)"])
                for name in names:
                    cells = [self.cells[measure, data, name] for data in data_sets]
                    marks = [cell.mark for cell in cells if not math.isnan(cell.mean)]
                    counts = "/".join(str(marks.count(mark)) for mark in ("v", "", "*"))
                    grid[-1].append("" if name == self.baseline else f"({counts})")
            yield grid

    def notes(self) -> list[str]:
        notes = [f"[{number}] {error}" for number, error in enumerate(self._errors(), 1)]
        if any(name != self.baseline for _, _, name in self.cells):
            legend = [f"v: higher, *: lower than {self.baseline} ({self.test})"]
            if any(measure.endswith("_error") for measure, _, _ in self.cells):
                legend.append("For an error, lower is better.")
            return [*legend, *notes]
        return notes

    def _errors(self) -> list[str]:
        return list(dict.fromkeys(cell.errors[0] for cell in self.cells.values() if cell.errors))

    def _text(self, measure: str, data: str, name: str) -> str:
        cell = self.cells[measure, data, name]
        form = ".0f" if measure.endswith(("_bytes", "_rows")) else ".2f"
        if measure.endswith(("kappa", "_coefficient", "_error", "_measure", "_roc", "_seconds")):
            form = ".3f"
        if measure.endswith("_error") and 0 < cell.mean < 0.01:
            form = ".2e"  # it is in the class's units, however small
        numbers = [f"{n:{form}}" for n in (cell.mean, cell.deviation) if not math.isnan(n)]
        parts = [" ± ".join(numbers), cell.mark]
        if cell.errors:
            share = f"{len(cell.errors)} of {cell.runs} " if len(cell.errors) < cell.runs else ""
            parts.append(f"{share}failed [{self._errors().index(cell.errors[0]) + 1}]")
        return " ".join(filter(None, parts)) or "-"


def as_text(summary: Summary) -> str:
    blocks = []
    for grid in summary.grids():
        rows = [
            [_one_line(first), *(_one_line(c) + "  " * (c[-2:] not in (" v", " *")) for c in cells)]
            for first, *cells in grid
        ]
        lines = [line.rstrip() for line in aligned_lines(rows, left=1)]
        blocks.append([lines[0], "-" * max(map(len, lines)), *lines[1:]])
    return _joined([*blocks, list(map(_one_line, summary.notes()))])


def as_markdown(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(text))

    blocks = []
    for grid in summary.grids():
        heading, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in grid)
        blocks.append([heading, "|---" + "|--:" * (len(grid[0]) - 1) + "|", *rows])
    return _joined([*blocks, *([escaped(note)] for note in summary.notes())])


def as_latex(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return re.sub("-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX)))

    blocks = []
    for grid in summary.grids():
        heading, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in grid)
        begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
        blocks.append([begin, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"])
    return _joined([*blocks, *([escaped(note)] for note in summary.notes())])


def as_html(summary: Summary) -> str:
    tables = [html_table(grid[0], grid[1:], left=1) for grid in summary.grids()]
    return "".join([*tables, *map(html_paragraph, summary.notes()[:_MOST_NOTES])])


def as_csv(summary: Summary) -> str:
    write_csv([as_table(summary)], stream := io.BytesIO())
    return stream.getvalue().decode()


def as_table(summary: Summary) -> Instances:
    records = [
        {"measure": measure, "data": data, "classifier": name, "runs": cell.runs}
        | {"failed": len(cell.errors), "mean": cell.mean, "deviation": cell.deviation}
        | {"p_value": cell.p_value, "mark": cell.mark or None}
        | {"error": cell.errors[0] if cell.errors else None}
        for (measure, data, name), cell in summary.cells.items()
    ]
    return records_table(records)


def records_table(records: Sequence[Mapping[str, Any]]) -> Instances:
    """Records with the same keys, whose values are numbers, or text and None."""
    attributes = [
        Attribute(name, "numeric" if isinstance(value, int | float) else "string")
        for name, value in records[0].items()
    ]
    columns = [[record[name] for record in records] for name in records[0]]
    return Instances(attributes, columns, class_index=None, relationname="experiment")


def _one_line(text: str) -> str:
    return printable(re.sub(r"[\t\n\r]", " ", text))


def _joined(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


FORMATS = {"text": as_text, "markdown": as_markdown, "csv": as_csv, "latex": as_latex}
