"""What the pictures share: figures and their files, safe text, colours and legends."""

import io
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, log, require
from clcentroid.files import PathLike, atomic_write

DISTINCT_COLOURS = 10  # beyond these, colour alone no longer tells classes apart
DASHES = "-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))
DAY = 86_400_000  # matplotlib counts days from 1970, and we milliseconds
_DARK_GREY = (0.2, 0.2, 0.2)  # of what is missing
_LEGEND_ROWS, _LEGEND_ENTRIES = 23, 63
_MOST_TICKS = 60
_INCHES_PER_LETTER = 0.075
_DOTS_PER_INCH = 150
_MISSING_GLYPH = "Glyph "  # how matplotlib's warning begins

Colours = Callable[[Any], Floats]  # of classes or numbers: red, green and blue along a new axis


class OwnFigure(Figure):
    """One that may grow, so that a legend need not cover the picture."""

    def widen(self, inches: float) -> None:
        self.set_figwidth(self.get_figwidth() + inches)

    def _repr_png_(self) -> bytes:
        """Notebooks show figures by themselves only once pyplot has been used."""
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


def panels(ax: Axes | None, count: int, width: float, height: float) -> list[Axes]:
    """The caller's axes alone, or else those of a new figure, each of so many inches."""
    if ax is not None:
        require(ax, Axes, "ax")
        return [ax]
    rows, columns = math.ceil(count / 3), min(count, 3)
    figure = OwnFigure((width * columns, height * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def axes(ax: Axes | None, width: float = 6.4, height: float = 5.2) -> Axes:
    return panels(ax, 1, width, height)[0]


def finished(ax: Axes, title: str, *notes: str) -> Figure:
    """Add the title, with small notes under it, and give the whole figure."""
    lines = [note for note in notes if note]
    ax.set_title(title, loc="left", pad=6 + 10.5 * len(lines))
    ax.yaxis.get_offset_text().set_horizontalalignment("right")  # "1e6" would run into the notes
    if lines:
        style: dict[str, Any] = {"ha": "left", "va": "bottom", "size": 8, "color": "0.3"}
        write(ax, "\n".join(lines), (0, 1), (0, 4), xycoords=ax.transAxes, path_effects=[], **style)
    return ax.figure.figure  # the axes may be in a subfigure


def plain(text: str, most: int = 28) -> str:
    """A user's text on one short line, in which "$" starts no formula."""
    return shortened(text, most).replace("$", r"\$")


def plain_names(texts: Sequence[str], most: int = 28) -> list[str]:
    """Those that shortening has made alike get their positions, from 1."""
    names = [plain(text, most) for text in texts]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{n}" for n, name in enumerate(names, 1)]


def count_note(shown: int, total: int, noun: str) -> str:
    return f"{shown:,} of {total:,} {noun} are shown" if shown < total else ""


def write(ax: Axes, text: str, at: Any, offset: Any = (0, 0), **style: Any) -> None:
    """With a white halo, so that it can be read on anything. `offset` is in points."""
    style = {"ha": "center", "path_effects": [withStroke(linewidth=2.5, foreground="w")], **style}
    ax.annotate(text, at, offset, textcoords="offset points", **style)


def limits_around(values: Floats) -> tuple[float, float]:
    """Their range with a margin, which is not empty even if they are all alike."""
    margin = 0.04 * np.ptp(values) or 0.04 * abs(values[0]) or 0.5
    return values.min() - margin, values.max() + margin


def without_outliers(values: Floats, known: Floats, percent: float) -> Floats:
    """An outlier lies beyond the inner range of `known` by more than that range's width."""
    low, high = np.nanpercentile(known, [percent, 100 - percent], method="nearest")
    reach = high - low or np.inf
    return np.extract((low - reach <= values) & (values <= high + reach), values)


def inches(texts: Sequence[str]) -> float:
    """About the width of the longest, in small print."""
    return _INCHES_PER_LETTER * max(map(len, "\n".join(texts).split("\n")))


def class_colours(count: int, drawn: ArrayLike = ()) -> Floats:
    """Classes × red, green and blue. Where strong colours are too few, `drawn` classes get them."""
    paired, shaded = (colormaps[name](np.arange(20))[:, :3] for name in ("tab20", "tab20b"))
    palette = np.vstack([paired[::2], shaded[::4], shaded[2::4], paired[1::2], shaded[1::2]])
    order = np.arange(count)
    if count > DISTINCT_COLOURS:
        order = np.argsort(~np.isin(order, drawn), kind="stable").argsort()
    return palette.take(order, axis=0, mode="wrap")


def colours_for(ax: Axes, target: Attribute, drawn: Column) -> Colours:
    """For the classes or numbers that will be `drawn`. Numbers get a colour bar, whose ends take
    the far outliers, or those would take all of it.
    """
    if target.is_nominal:
        palette = np.vstack([class_colours(target.num_values, drawn), _DARK_GREY])
        return lambda codes: palette[np.asarray(codes, np.intp)]
    known = drawn[np.isfinite(drawn)] if np.isfinite(drawn).any() else np.zeros(1)
    near = without_outliers(known, known, 5)
    ends = ["neither", "min", "max", "both"]
    extend = ends[(known.min() < near.min()) + 2 * (known.max() > near.max())]
    shades = colormaps["viridis"].with_extremes(bad=_DARK_GREY)
    scale = ScalarMappable(Normalize(*limits_around(near)), shades)
    ax.figure.colorbar(scale, ax=ax, shrink=0.8, label=plain(target.name), extend=extend)
    if isinstance(ax.figure, OwnFigure):
        ax.figure.widen(1)
    return lambda numbers: np.asarray(shades(scale.norm(numbers)))[..., :3]


def label_ticks(axis: Axis, names: Sequence[str], slanted: bool = False) -> None:
    """Names at 0, 1, 2...; only some of them if they are very many."""
    step = max(math.ceil(len(names) / _MOST_TICKS), 1)
    style: dict[str, Any] = {"fontsize": 9 if len(names) <= 30 else 7}
    if slanted:
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(0, len(names), step), names[::step], **style)


def date_ticks(axis: Axis) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def legend(ax: Axes, entries: Mapping[Any, str], title: str | None = None) -> None:
    """Of some artists' names: beside a figure of our own, or within the caller's axes."""
    if len(entries) > _LEGEND_ENTRIES:
        title = f"{title} (first {_LEGEND_ENTRIES})"
    handles, names = list(entries)[:_LEGEND_ENTRIES], list(entries.values())[:_LEGEND_ENTRIES]
    columns = math.ceil(sum(1 + 0.6 * name.count("\n") for name in names) / _LEGEND_ROWS)
    style: dict[str, Any] = {"title": title, "ncols": columns, "fontsize": 9, "alignment": "left"}
    if isinstance(owner := ax.figure, OwnFigure):
        style |= {"loc": "outside right center", "frameon": False}
        owner.widen(max(columns * (0.7 + inches(names)), inches([title or ""])))
    # matplotlib drops entries whose label begins with "_", so the texts are set afterwards.
    box = (owner if "loc" in style else ax).legend(handles, ["-"] * len(names), **style)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)


def image_format(path: PathLike) -> str:
    require(path, str | os.PathLike, "the picture's file")
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg"):
        raise ClcentroidError(f"cannot write {path}: a picture's name must end in .png or .svg")
    return suffix[1:]


def save(figure: Figure, path: PathLike) -> None:
    """Write a .png or .svg file atomically. Equal figures give equal files."""
    require(figure, Figure, "the picture")
    kind = image_format(path)
    with (
        # Text stays text in SVG, so the viewer's fonts cover any script.
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "clcentroid"}),
        warnings.catch_warnings(record=True) as caught,
        atomic_write(path) as stream,
    ):
        warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(stream, format=kind, dpi=_DOTS_PER_INCH, metadata={"Date": None})
    others = [warning for warning in caught if not str(warning.message).startswith(_MISSING_GLYPH)]
    for warning in others:
        warnings.warn(warning.message, stacklevel=2)
    if len(others) < len(caught) and kind == "png":
        log.warning("the font lacks some characters of the labels; an .svg file can show them")
