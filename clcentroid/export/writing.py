"""The one door to all targets. Every refusal comes before the file is opened."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from clcentroid.errors import (
    ClcentroidError,
    listed,
    needs_extra,
    quoted,
    require,
    suggestion_or_choices,
)
from clcentroid.export.c.source import c_source
from clcentroid.export.job import Job
from clcentroid.export.sql.query import sql_query
from clcentroid.files import PathLike, atomic_write
from clcentroid.scoring import Description, Sum, Tree
from clcentroid.scoring.checks import check_description
from clcentroid.scoring.thresholds import GivenThreshold, threshold_for

_PREDICTING = {"_distributions", "_classify", "_predict_numbers"}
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
    format, description = _format_of(path, format, given), _description(model)
    steps = {field.name: getattr(description, field.name) for field in fields(Description)}
    if isinstance(tree := description.scores, Tree) and not tree.attributes:
        steps["scores"] = Sum.constant(tree.scores[0])  # so the targets need only one such case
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


def _description(model: Any) -> Description:
    """Of a trained classifier, once it is found sound."""
    name = model.name
    if not hasattr(model, "export_description"):
        raise ClcentroidError(
            f"{name} cannot be exported; cooperative, single, stepwise and j48 can, "
            "and so can a plugin that has the method export_description"
        )
    for owner in type(model).__mro__:
        if "export_description" in vars(owner):
            break
        if own := _PREDICTING & vars(owner).keys():
            raise ClcentroidError(
                f"{name} cannot be exported: it has its own {min(own)}, "
                "but inherits export_description, which describes other predictions"
            )
    if texts := list(dict.fromkeys(a.text for a in model.header.attributes if a.text is not None)):
        raise ClcentroidError(
            f"this model counts the words of {listed(texts)}, and text cannot be exported"
        )
    description: Description = model.export_description()
    try:
        check_description(description)
    except ValueError as fault:
        raise ClcentroidError(f"the description of {name} is wrong: {fault}") from None
    return description


def _format_of(path: PathLike, format: str | None, options: dict[str, str]) -> str:
    if format is None:
        format = Path(path).suffix[1:].lower()
        if format not in _FORMATS:
            raise ClcentroidError(
                f"cannot tell the format of {path}; end its name in .onnx, .sql or .c, "
                "or give --format (in Python, format)"
            )
    require(format, str, "the format")
    if format not in _FORMATS:
        hint = suggestion_or_choices(format, _FORMATS)
        raise ClcentroidError(f"unknown export format {quoted(format)}{hint}")
    for name, value in options.items():
        require(value, str, f"the {name}")
        if _OPTION_FORMATS[name] != format:
            raise ClcentroidError(
                f"a {name} is for the format {_OPTION_FORMATS[name]}, not {format}"
            )
    return format
