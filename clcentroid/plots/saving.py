"""Writing a figure as PNG or SVG."""

import os
import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from clcentroid.errors import ClcentroidError, log, require
from clcentroid.files import PathLike, atomic_write

_DOTS_PER_INCH = 150
_MISSING_GLYPH = "Glyph "  # how matplotlib's warning begins


def image_format(path: PathLike) -> str:
    require(path, str | os.PathLike, "the picture's file")
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg"):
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
