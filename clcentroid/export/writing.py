"""The one door to all targets. Every refusal comes before the file is opened."""

from pathlib import Path
from typing import Protocol

from clcentroid.core.protocols import Exportable
from clcentroid.data.table.instances import Instances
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
from clcentroid.scoring import Description
from clcentroid.scoring.checks import check_description
from clcentroid.scoring.thresholds import GivenThreshold, threshold_for

_PREDICTING = {"_distributions", "_classify", "_predict_numbers"}

FORMATS = ("onnx", "sql", "c")
_OPTION_FORMATS = {"dialect": "sql", "table": "sql", "prefix": "c"}


class Model(Protocol):
    """A classifier, whose class cannot be imported here because it imports the exports."""

    @property
    def name(self) -> str: ...

    @property
    def header(self) -> Instances: ...


def description_of(model: Model) -> Description:
    """Of a trained classifier, once it is found sound."""
    name = model.name
    if not isinstance(model, Exportable):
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
    header = model.header
    if texts := list(dict.fromkeys(a.text for a in header.attributes if a.text is not None)):
        raise ClcentroidError(
            f"this model counts the words of {listed(texts)}, and text cannot be exported"
        )
    description = model.export_description()
    try:
        check_description(description)
    except ValueError as fault:
        raise ClcentroidError(f"the description of {name} is wrong: {fault}") from None
    return description


def export(
    model: Model,
    path: PathLike,
    format: str | None = None,
    threshold: GivenThreshold | None = None,
    **options: str | None,
) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    format = _format_of(path, format, given)
    description = description_of(model)
    decision = None if threshold is None else threshold_for(model.header, threshold)
    content = _content(Job(model.name, description, decision), format, given)
    with atomic_write(path) as stream:
        stream.write(content)


def _format_of(path: PathLike, format: str | None, options: dict[str, str]) -> str:
    if format is None:
        format = Path(path).suffix[1:].lower()
        if format not in FORMATS:
            raise ClcentroidError(
                f"cannot tell the format of {path}; end its name in .onnx, .sql or .c, "
                "or give --format (in Python, format)"
            )
    require(format, str, "the format")
    if format not in FORMATS:
        hint = suggestion_or_choices(format, FORMATS)
        raise ClcentroidError(f"unknown export format {quoted(format)}{hint}")
    for name, value in options.items():
        require(value, str, f"the {name}")
        if _OPTION_FORMATS[name] != format:
            raise ClcentroidError(
                f"a {name} is for the format {_OPTION_FORMATS[name]}, not {format}"
            )
    return format


def _content(job: Job, format: str, options: dict[str, str]) -> bytes:
    if format == "onnx":
        with needs_extra("export", "exporting to ONNX"):
            from clcentroid.export.onnx.model import onnx_model
        return onnx_model(job)
    return (sql_query if format == "sql" else c_source)(job, **options).encode()
