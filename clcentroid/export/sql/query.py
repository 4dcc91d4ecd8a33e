"""One SELECT: a header comment, the stages to the scores, and the link from them to columns."""

import math
import re

from clcentroid.errors import ClcentroidError, quoted, suggestion_or_choices
from clcentroid.export.job import Job
from clcentroid.export.sql.dialects import DIALECTS, NUMBERED, ROW, Dialect, identifier
from clcentroid.export.sql.labels import folded_text, label_index
from clcentroid.export.sql.scores import add_sum, add_tree
from clcentroid.export.sql.stages import Stages, check_columns, chosen
from clcentroid.scoring import Number, Power, Shares, Softmax, Sum

_LEAST_EXPONENT = -600  # PostgreSQL fails on underflow


def sql_query(job: Job, dialect: str = "sqlite", table: str = "data") -> str:
    if dialect not in DIALECTS:
        hint = suggestion_or_choices(dialect, DIALECTS)
        raise ClcentroidError(f"unknown SQL dialect {quoted(dialect)}{hint}")
    database, source = DIALECTS[dialect], _table_name(table)
    names = ["predicted", *(f"p_{label}" for label in job.header.class_attribute.values)]
    job.refuse_nul("SQL", [table, *job.labels, *(a.name for a in job.used.values())])
    _check_names(job, database, names)

    stages = Stages(database)
    _add_attributes(stages, job)
    if isinstance(job.scores, Sum):
        add_sum(stages, job.scores)
    else:
        add_tree(stages, job.scores, job.header, skips_zeros=isinstance(job.link, Shares))
    if isinstance(job.link, Number):
        columns = {"number": _number(database, job.link, job.scores.count)}
        outputs = [database.result("number")]
    else:
        columns, outputs = _add_odds(stages, job), _class_outputs(database, job)
    stages.add("answer", columns, "scores" if isinstance(job.link, Number) else "odds", [])
    named = ",\n".join(f"  {o} AS {identifier(n)}" for o, n in zip(outputs, names, strict=True))
    select = database.select(source, str(stages), "answer", list(columns), named)
    text = f"{_comment(job, database, table)}\n{select}\n"
    if (size := len(text.encode())) > database.most_bytes:
        raise ClcentroidError(
            f"the query takes {size:,} bytes, but {database.title} allows {database.most_bytes:,}"
        )
    return text


def _table_name(table: str) -> str:
    """Dots part a schema from its table, unless they stand within double quotes."""
    part = r'"(?:[^"]|"")+"(?=\.|\Z)|[^.]+'
    parts = re.findall(part, table)
    if ".".join(parts) != table or not table:
        raise ClcentroidError(f"{quoted(table)} is not a table's name, such as data or sales.data")
    return ".".join(p if re.fullmatch(r'"([^"]|"")+"', p) else identifier(p) for p in parts)


def _check_names(job: Job, dialect: Dialect, outputs: list[str]) -> None:
    inputs = [job.header.attributes[index].name for index in job.header.predictors]
    check_columns(dialect, len(inputs) + len(outputs), "the result, with the attributes,")
    needed = {*outputs, *(attribute.name for attribute in job.used.values())}
    if "" in needed:
        raise ClcentroidError("SQL cannot name an attribute whose name is empty")
    seen: dict[bytes, str] = {}
    for name in [*inputs, *outputs, *[ROW] * dialect.numbers_rows]:
        other = seen.get(key := dialect.name_key(name))
        if other is not None and {name, other} & {*needed, ROW}:
            raise ClcentroidError(
                f"the columns {quoted(other, 80)} and {quoted(name, 80)} would have the same name "
                f"in {dialect.title}{f', which {dialect.name_rule}' * (name != other)}; "
                "rename the attribute or label, and train again"
            )
        seen[key] = name


def _add_attributes(stages: Stages, job: Job) -> None:
    dialect, read, columns = stages.dialect, {}, {}
    for index, attribute in job.used.items():
        name, column = f"x{index}", f"data.{identifier(attribute.name)}"
        if attribute.is_nominal:
            read[name] = folded_text(dialect, attribute, column)
            columns[name] = label_index(dialect, attribute, name)
        else:
            reader = dialect.as_date if attribute.type == "date" else dialect.as_number
            read[name], columns[name] = reader(column), name
    stages.add("cells", read, f"{NUMBERED} AS data" * dialect.numbers_rows)
    stages.add("attributes", columns, "cells")


def _number(dialect: Dialect, link: Number, count: int) -> str:
    score, step = "score", dialect.number(link.resolution)
    if link.resolution:
        score = f"round(score / {step}) * {step}"
    value = f"sum({score})" if count == 1 else f"sum((2 * owner - 1) * {score})"
    if link.is_logarithmic:
        value = f"{dialect.least}({value}, {link.LARGEST_LOGARITHM})"
        value = f"exp({dialect.greatest}({value}, {_LEAST_EXPONENT}))"
    value = f"{dialect.boundary(link.offset)} + {dialect.boundary(link.unit)} * {value}"
    if math.isfinite(link.least):
        value = f"{dialect.greatest}({value}, {dialect.boundary(link.least)})"
    return value


def _add_odds(stages: Stages, job: Job) -> dict[str, str]:
    """Returns the answer's columns: the class decided for, and each score's probability."""
    dialect, classes, threshold = stages.dialect, job.description.classes, job.threshold
    sought = classes.index(threshold.code) if threshold and threshold.code in classes else -1
    candidate = "score" if sought < 0 else f"CASE WHEN owner <> {sought} THEN score END"
    columns = {"owner": "owner", "score": "score", "top": f"max(score) {stages.window}"}
    columns["is_best"] = f"{candidate} = max({candidate}) {stages.window}"
    stages.add("ranked", columns, "scores")
    columns = {"owner": "owner", "is_best": "is_best", "odds": _odds(dialect, job)}
    stages.add("odds", columns, "ranked")

    shares = {
        f"p{owner}": f"sum(CASE WHEN owner = {owner} THEN odds ELSE 0 END) / sum(odds)"
        for owner in range(len(classes))
    }
    label = "owner" if classes[-1] == len(classes) - 1 else chosen("owner", [*map(str, classes)])
    best = f"min(CASE WHEN is_best THEN {label} END)"
    if threshold:
        share, least = shares.get(f"p{sought}", "0"), dialect.boundary(threshold.probability)
        other = f"coalesce({best}, {int(threshold.code == 0)})"
        best = f"CASE WHEN {share} >= {least} THEN {threshold.code} ELSE {other} END"
    return {"label": best} | shares


def _odds(dialect: Dialect, job: Job) -> str:
    link = job.link
    if isinstance(link, Softmax):
        exponent = "score - top"
    elif isinstance(link, Power):
        warped = f"power(-{{}}, {dialect.number(link.power)})" if link.power else "ln(-{})"
        gap = f"abs({warped.format('score')} - {warped.format('top')})"
        exponent = (
            f"-power({gap}, {dialect.number(link.bend)}) / {dialect.number(link.temperature)}"
        )
    else:
        return "score"
    return f"exp({dialect.greatest}({exponent}, {_LEAST_EXPONENT}))"


def _class_outputs(dialect: Dialect, job: Job) -> list[str]:
    labels = job.header.class_attribute.values
    names = " ".join(f"WHEN {code} THEN {dialect.text(label)}" for code, label in enumerate(labels))
    shares = {code: dialect.result(f"p{n}") for n, code in enumerate(job.description.classes)}
    zero = f"CAST(0 AS {dialect.double})"
    predicted = f"CASE {dialect.result('label')} {names} END"
    return [predicted, *(shares.get(code, zero) for code in range(len(labels)))]


def _comment(job: Job, dialect: Dialect, table: str) -> str:
    gives = "the predicted number"
    if not isinstance(job.link, Number):
        gives = f"{job.decision}, and p_<label>, each class's probability"
    takes = (
        f"One SELECT for {dialect.title}. It gives each row of the table {table!r} with all its "
        f"columns, then predicted, which is {gives}. NULL stands for a missing value, and so does "
        f"a label that the model does not know. {dialect.advice}"
    )
    if any(attribute.type == "date" for attribute in job.used.values()):
        takes += f" A date is {dialect.takes_dates}, in UTC unless it has a time zone."
    takes += " It reads these columns:" if job.used else " It reads no column."
    lines = [job.title, "", *job.wrapped(takes), *(f"  {job.about(index)}" for index in job.used)]
    return "\n".join(f"-- {line}".rstrip() for line in lines)
