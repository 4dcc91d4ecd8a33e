"""The one door to all targets. Every refusal comes before the file is opened."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from clcentroid.errors import ClcentroidError, needs_extra, require, require_choice
from clcentroid.export.c.source import c_source
from clcentroid.export.job import Job
from clcentroid.export.sql.query import sql_query
from clcentroid.files import PathLike, atomic_write
from clcentroid.scoring import Description
from clcentroid.scoring.checks import checked_description
from clcentroid.scoring.thresholds import GivenThreshold, threshold_for

_FORMATS = ("onnx", "sql", "c")
_OPTION_FORMATS = {"dialect": "sql", "table": "sql", "prefix": "c"}


def export(
    model: Any,  # a Classifier, whose module imports this one
    path: PathLike,
    format: str | None = None,
    threshold: GivenThreshold | None = None,
    **options: str | None,
) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    format, description = _format_of(path, format, given), checked_description(model)
    steps = {field.name: getattr(description, field.name) for field in fields(Description)}
    decision = None if threshold is None else threshold_for(model.header, threshold)
    job = Job(**steps, classifier=model.name, threshold=decision)
    if format == "onnx":
        with needs_extra("export", "exporting to ONNX"):
            from clcentroid.export.onnx import onnx_model
        content = onnx_model(job)
    else:
        content = (sql_query if format == "sql" else c_source)(job, **given).encode()
    with atomic_write(path) as stream:
        stream.write(content)


def _format_of(path: PathLike, format: str | None, options: dict[str, str]) -> str:
    if format is None:
        format = Path(path).suffix[1:].lower()
        if format not in _FORMATS:
            raise ClcentroidError(
                f"cannot tell the format of {path}; end its name in .onnx, .sql or .c, "
                "or give --format (in Python, format)"
            )
    require(format, str, "the format")
    require_choice(format, _FORMATS, "export format")
    for name, value in options.items():
        require(value, str, f"the {name}")
        if (own := _OPTION_FORMATS[name]) != format:
            raise ClcentroidError(f"a {name} is for the format {own}, not {format}")
    return format
