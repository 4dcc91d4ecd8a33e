"""Writing CSV in which text stays text."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.attribute import Attribute, Column, Verbatim
from clcentroid.data.columns.values import TextArray, format_column
from clcentroid.data.table.instances import Instances

# A spreadsheet would run this as a formula, unless an apostrophe guards it. Text that has such a
# guard already gets another, so that reading can always take one away.
_FORMULA = r"^'*[\s\x00-\x1f]*[-+=@＝＋－＠]|^'*[\t\r]"
_HARMLESS = r"^'*([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]+|[=@])$"
_NEEDS_QUOTES = r"""[,;|"\t\r\n]|^\s|\s$|^\??$"""
# Copied without a guard: a blank, or a formatted number, in which there is nothing to run.
_BARE = r"^\??$|^[-+][$€£¥₹]?\d[\d.,'’\pZ]*\d\pZ?[%$€£¥₹]?$"


def format_header(data: Instances, separator: str) -> str:
    return separator.join(text_fields(pa.array(data.attribute_names())).to_pylist()) + "\n"


def format_rows(data: Instances, separator: str) -> TextArray:
    """One line for each row, with `?` for a missing value."""
    return pc.binary_join_element_wise(*map(_fields, data.attributes, data.columns), separator)


def text_fields(texts: TextArray) -> TextArray:
    """Guarded and quoted where that is needed."""
    is_formula = _is_formula(texts)
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    return _quoted(texts, pc.or_(is_formula, pc.match_substring_regex(texts, _NEEDS_QUOTES)))


def _quoted(texts: TextArray, where: Any) -> TextArray:
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(where, in_quotes, texts)


def without_guards(texts: TextArray) -> TextArray:
    if not pc.starts_with(texts, "'").true_count:
        return texts
    is_guarded = pc.and_(pc.starts_with(texts, "'"), _is_formula(texts))
    return pc.if_else(is_guarded, pc.utf8_slice_codeunits(texts, 1), texts)


def _is_formula(texts: TextArray) -> TextArray:
    return pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS)
    )


def _fields(attribute: Attribute, column: Column) -> TextArray:
    if attribute.is_nominal:
        labels = text_fields(pa.array(attribute.values, pa.string()))
        return labels.take(pa.array(column, mask=column < 0)).fill_null("?")
    texts = format_column(attribute, column)
    if isinstance(attribute, Verbatim):
        bare = _quoted(texts, pc.match_substring(texts, ","))
        is_bare = pc.match_substring_regex(texts, _BARE)
        return pc.if_else(is_bare, bare, text_fields(texts)).fill_null("?")
    return (texts if attribute.type == "numeric" else text_fields(texts)).fill_null("?")
