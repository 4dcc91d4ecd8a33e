"""One SELECT: its header, the reading of the table's columns, and the link to its own."""

import re
import textwrap
from collections.abc import Mapping

import numpy as np

from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.values import to_number
from clcentroid.errors import ClcentroidError, quoted, require_choice
from clcentroid.export import spellings
from clcentroid.export.job import Job
from clcentroid.export.spellings import BLANKS, WIDE, WIDE_SHIFT, Key, Tables
from clcentroid.export.sql.dialects import DIALECTS, NUMBERED, ROW, Dialect
from clcentroid.export.sql.stages import (
    Stages,
    add_answer,
    add_scores,
    answer_of,
    bisected,
    check_columns,
    class_of_owner,
)
from clcentroid.scoring import Number

_DECIDED = "L"  # before a label's index. No folded text has a capital


def sql_query(job: Job, dialect: str = "sqlite", table: str = "data") -> str:
    require_choice(dialect, DIALECTS, "SQL dialect")
    database, source = DIALECTS[dialect], _table_name(table)
    names = ["predicted", *(f"p_{label}" for label in job.header.class_attribute.values)]
    names += dict(job.quantiles)
    job.refuse_nul("SQL", table, *(attribute.name for attribute in job.used.values()))
    _check_names(job, database, names)

    stages = Stages(database)
    _add_attributes(stages, job)
    columns, outputs = (_add_numbers if isinstance(job.link, Number) else _add_classes)(stages, job)
    named = ",\n".join(f"  {o} AS {_identifier(n)}" for o, n in zip(outputs, names, strict=True))
    answer = f"{stages}\nSELECT {database.packed(columns)} FROM answer"
    select = database.select.format(outputs=named, table=source, answer=answer)
    text = f"{_comment(job, database, table)}\n{select}\n"
    if (size := len(text.encode())) > database.most_bytes:
        raise ClcentroidError(
            f"the query takes {size:,} bytes, but {database.title} allows {database.most_bytes:,}"
        )
    return text


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _table_name(table: str) -> str:
    """Dots part a schema from its table, unless they stand within double quotes."""
    part = r'"(?:[^"]|"")+"(?=\.|\Z)|[^.]+'
    parts = re.findall(part, table)
    if ".".join(parts) != table or not table:
        raise ClcentroidError(f"{quoted(table)} is not a table's name, such as data or sales.data")
    return ".".join(p if re.fullmatch(r'"([^"]|"")+"', p) else _identifier(p) for p in parts)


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
    """A label's index takes two stages, so that its text is folded only once."""
    dialect, read, columns = stages.dialect, {}, {}
    for index, attribute in job.used.items():
        name, column = f"x{index}", f"data.{_identifier(attribute.name)}"
        if attribute.is_nominal:
            tables = spellings.label_tables(attribute.values, attribute.other_code)
            read[name] = _label_key(dialect, attribute, tables, column)
            columns[name] = _label_index(dialect, attribute, tables, name)
        else:
            reader = dialect.as_date if attribute.type == "date" else dialect.as_number
            read[name], columns[name] = reader.format(column), name
    stages.add("cells", read, f"{NUMBERED} AS data" * dialect.numbers_rows)
    stages.add("attributes", columns, "cells")


def _label_key(dialect: Dialect, attribute: Attribute, tables: Tables, column: str) -> str:
    """The index where an early key decides, as the exact label mostly does; else `Key.FOLDED`."""
    text, steps = f"CAST({column} AS TEXT)", []

    def decided(value: str, table: Mapping[str, int]) -> str:
        return _found(dialect, value, {key: f"'{_DECIDED}{code}'" for key, code in table.items()})

    if numbers := _typed_numbers(dialect, attribute, tables):
        found = decided(_number_key(dialect, text), numbers)
        steps.append(f"CASE WHEN {dialect.has_number_type.format(column)} THEN {found} END")
    steps.append(decided(text, {"": MISSING_CODE} | attribute.codes))
    if Key.PLAIN in tables:
        steps.append(decided(_plain(dialect, text, tables, is_folded=False), tables[Key.PLAIN]))
    steps.append(dialect.lower.format(_plain(dialect, text, tables, is_folded=True)))
    return f"coalesce({', '.join(steps)})"


def _label_index(dialect: Dialect, attribute: Attribute, tables: Tables, key: str) -> str:
    """Of a `_label_key`. NULL for a missing value."""
    stem = f"rtrim(substr({key}, 1, length({key}) - 1))"
    stem = f"CASE WHEN {key} LIKE '%.' THEN {stem} ELSE {key} END"
    number = f"CASE WHEN {dialect.is_number_text.format(key)} THEN {_number_key(dialect, key)} END"
    keys = {Key.NUMBER: number, Key.FOLDED: key, Key.STEM: stem}
    steps = [_found(dialect, keys[kind], tables[kind]) for kind in keys if kind in tables]
    early = f"WHEN substr({key}, 1, 1) = '{_DECIDED}' THEN CAST(substr({key}, 2) AS INTEGER)"
    late = f"coalesce({', '.join(steps) or 'NULL'}, {attribute.other_code})"
    return f"nullif(CASE {early}\n    WHEN {key} IS NOT NULL THEN {late} END, {MISSING_CODE})"


def _plain(dialect: Dialect, text: str, tables: Tables, is_folded: bool) -> str:
    """As `Key.PLAIN`. If `is_folded`, only ASCII is left to be put in lower case."""
    point, pairs = f"{dialect.code_point}(c)", spellings.replacements([tables], is_folded).items()
    own = " ".join(f"WHEN {number} THEN {dialect.text(new)}" for number, new in pairs)
    changed = (
        f"CASE WHEN {point} BETWEEN 32 AND 127 THEN c"
        f" WHEN {point} IN ({', '.join(map(str, BLANKS))}) THEN ' '"
        f" WHEN {point} BETWEEN {WIDE[0]} AND {WIDE[-1]}"
        f" THEN {dialect.character}({point} - {WIDE_SHIFT})"
        f"\n    ELSE CASE {point} {own} ELSE c END END"
    )
    return f"trim({dialect.each_character.format(text, changed)})"


def _number_key(dialect: Dialect, text: str) -> str:
    """As `Key.NUMBER`."""
    e = f"{dialect.find}({text} || 'e', 'e')"
    point = f"CASE WHEN {text} LIKE '%.%' THEN '' ELSE '.' END"
    digits = f"rtrim(rtrim(ltrim(substr({text}, 1, {e} - 1), '+') || {point}, '0'), '.')"
    exponent = f"coalesce(CAST(nullif(substr({text}, {e} + 1), '') AS INTEGER), 0)"
    return f"replace({digits} || 'e' || {exponent}, 'e0', '')"


def _typed_numbers(dialect: Dialect, attribute: Attribute, tables: Tables) -> dict[str, int]:
    """What a column of numbers finds, unlike text: 1 may stand for the label 01."""
    numbers = {n for n in map(to_number, attribute.values) if n is not None and abs(n) < 10**15}
    codes = converted(Attribute(attribute.name), np.array([*numbers]), attribute).tolist()
    found = dict(zip(map(spellings.number_key, map(repr, numbers)), codes, strict=True))
    if dialect.has_numbers_for_truths:
        found = spellings.meanings({"0": "false", "1": "true"}, attribute.values) | found
    usual = tables.get(Key.NUMBER, {})
    return {key: code for key, code in found.items() if code != usual.get(key, MISSING_CODE)}


def _found(dialect: Dialect, value: str, table: Mapping[str, object]) -> str:
    """Many labels are found by bisection, if they are ASCII, whose order all encodings share."""
    texts = sorted(table)
    step = dialect.labels_at_once if all(map(str.isascii, texts)) else len(texts)
    groups = [texts[first : first + step] for first in range(0, len(texts), step)]
    ordered = f"{value} COLLATE {dialect.collation}"
    tests = [f"{ordered} <= ({dialect.text(group[-1])})" for group in groups[:-1]]
    return bisected(tests, [dialect.looked_up(value, {t: table[t] for t in own}) for own in groups])


def _add_numbers(stages: Stages, job: Job) -> tuple[list[str], list[str]]:
    """Returns the columns of the stage `answer`, and the statement's own."""
    dialect, own, size = stages.dialect, f"x{job.header.class_index}", f"x{job.exposure}"
    label = dialect.result.format("label")
    if not job.spread and job.exposure is None:
        add_answer(stages, job)
        return ["label"], [label]
    positive = f"CASE WHEN {size} > 0 AND {size} < 1e308 THEN {size} END"
    factor = "" if job.exposure is None else f" * {positive}"
    columns = {f"x{i}": f"x{i}" for i in job.used} | {own: answer_of(dialect, job) + factor}
    stages.add("asked", columns, "attributes AS given")
    spread = answer_of(dialect, job.spread, "asked") if job.spread else "0"
    stages.add("answer", columns := {"label": own, "spread": spread}, "asked AS given")
    results = (dialect.formula(dialect.result.format(column)) for column in columns)
    return [*columns], [label, *job.quantiles_at(*results)]


def _add_classes(stages: Stages, job: Job) -> tuple[list[str], list[str]]:
    """Likewise."""
    assert not isinstance(job.link, Number)
    add_scores(stages, job)
    dialect, classes, threshold = stages.dialect, job.classes, job.threshold
    sought = classes.index(threshold.code) if threshold and threshold.code in classes else -1
    candidate = "score" if sought < 0 else f"CASE WHEN owner <> {sought} THEN score END"
    columns = {"owner": "owner", "score": "score", "top": f"max(score) {stages.window}"}
    columns["is_best"] = f"{candidate} = max({candidate}) {stages.window}"
    stages.add("ranked", columns, "scores")
    odds = job.link.odds(dialect.formula("score"), dialect.formula("top"))
    stages.add("odds", {"owner": "owner", "is_best": "is_best", "odds": odds}, "ranked")

    shares = {
        f"p{owner}": f"sum(CASE WHEN owner = {owner} THEN odds ELSE 0 END) / sum(odds)"
        for owner in range(len(classes))
    }
    best = f"min(CASE WHEN is_best THEN {class_of_owner(classes)} END)"
    if threshold:
        share, least = shares.get(f"p{sought}", "0"), dialect.boundary(threshold.probability)
        other = f"coalesce({best}, {int(threshold.code == 0)})"
        best = f"CASE WHEN {share} >= {least} THEN {threshold.code} ELSE {other} END"
    stages.add("answer", columns := {"label": best} | shares, "odds", [])

    labels = job.header.class_attribute.values
    names = " ".join(f"WHEN {code} THEN {dialect.text(label)}" for code, label in enumerate(labels))
    outputs = [f"CAST(0 AS {dialect.double})"] * len(labels)
    for code, share in zip(classes, shares, strict=True):
        outputs[code] = dialect.result.format(share)
    return [*columns], [f"CASE {dialect.result.format('label')} {names} END", *outputs]


def _comment(job: Job, dialect: Dialect, table: str) -> str:
    gives = "the predicted number"
    if not isinstance(job.link, Number):
        gives = f"{job.decision}, and p_<label>, each class's probability"
    takes = (
        f"One SELECT for {dialect.title}. It gives each row of the table {table!r} with all its "
        f"columns, then predicted, which is {gives}. NULL stands for a missing value; an unknown "
        f"label counts as in Python. {dialect.advice}"
    )
    if any(attribute.type == "date" for attribute in job.used.values()):
        takes += f" A date is {dialect.takes_dates}, in UTC unless it has a time zone."
    takes += " It reads these columns:" if job.used else " It reads no column."
    return textwrap.indent(job.comment(takes, map(job.about, job.used)), "-- ")
