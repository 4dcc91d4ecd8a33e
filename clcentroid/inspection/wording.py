"""Numbers and values as a layman reads them."""

import math
from itertools import pairwise

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.dates import date_pattern
from clcentroid.display import shortened

MISSING = "missing"


def number_text(number: float, digits: int = 4, beside: float = 0) -> str:
    """With so many significant digits, of its gap to `beside` if that is the smaller."""
    number, beside = float(number), float(beside)
    if not (number and math.isfinite(number)):
        return f"{number + 0:g}"
    gap = abs(number - beside)
    decimals = digits - 1 - math.floor(math.log10(abs(number)))
    if 0 < gap < abs(number):  # two digits of the gap tell the two apart
        decimals = max(decimals, 1 - math.floor(math.log10(gap)))
    if not 1e-6 <= abs(number) < 1e15:
        return f"{number:.{digits}g}"
    grouping = "," * (abs(number) >= 9999.5)  # four digits may be a year
    text = f"{number:{grouping}.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def spread_text(mean: float, deviation: float) -> str:
    return f"{number_text(mean, 4, mean - deviation)} ± {number_text(deviation, 3)}"


def count_text(weight: float) -> str:
    """Of rows, which may have weights."""
    return f"{weight:,.0f}" if 100 <= weight < 1e15 else number_text(weight, 3)


def share_text(share: float, decimals: int = 0) -> str:
    """Never 0% or 100% unless it is so."""
    least = 0.1 ** (decimals + 2)
    if 1e-9 < share < least / 2 + 1e-12:
        return f"<{least:.{decimals}%}"
    if 1e-9 < 1 - share < least / 2 + 1e-12:
        return f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}" if math.isfinite(share) else "-"


def share_of_label(share: float, label: str, decimals: int = 0) -> str:
    """In quotes where the label would read as part of the number."""
    is_numeral = label.lstrip("+-.")[:1].isdigit()
    return f"{share_text(share, decimals)} " + (f'"{label}"' if is_numeral else label)


def value_text(attribute: Attribute, value: float, digits: int = 4, beside: float = 0) -> str:
    if np.isnan(value):
        return MISSING
    if attribute.type == "numeric":
        return number_text(value, digits, beside)
    text = str(plain_value(attribute, value))
    if attribute.type == "date":
        text = text.removesuffix(".000").removesuffix("T00:00:00")
    return shortened(text, 40)


def range_texts(attribute: Attribute, edges: Floats, digits: int = 4) -> list[str]:
    """Each range includes its upper edge."""
    others = np.append(edges[1:], edges[-2:-1] if len(edges) > 1 else 0)
    texts = [value_text(attribute, a, digits, b) for a, b in zip(edges, others, strict=False)]
    inner = [f"over {low} up to {high}" for low, high in pairwise(texts)]
    return [f"up to {texts[0]}", *inner, f"over {texts[-1]}"] if texts else ["any value"]


def plain_value(attribute: Attribute, value: float) -> float | str | None:
    """For JSON: a number, a label or a date as its file would have it, or None."""
    if not np.isfinite(value):
        return None
    if attribute.type == "date":
        return date_pattern(attribute.date_format).format(value)
    return attribute.values[int(value)] if attribute.is_nominal else float(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
