"""Numbers as Weka prints them. It rounds halves up, unlike Python."""

import math
from decimal import ROUND_HALF_UP, Context, Decimal

_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def trimmed(value: float, decimals: int) -> str:
    """At most `decimals` places, without trailing zeros."""
    if not math.isfinite(value):
        return java_text(value)
    text = f"{_rounded(Decimal(value), decimals):f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def aligned(value: float, width: int, decimals: int) -> str:
    """`trimmed`, padded so that the points of a column line up."""
    text = trimmed(value, decimals)
    whole, point, fraction = text.partition(".")
    after = decimals + 1 if decimals else 0
    if len(whole) > width - after:
        return text
    return whole.rjust(width - after) + (point + fraction).ljust(after)


def fixed(value: float, decimals: int) -> str:
    """Exactly `decimals` places, rounded from the shortest decimal form; `?` if undefined."""
    return "?" if math.isnan(value) else f"{_rounded(Decimal(repr(float(value))), decimals):f}"


def java_text(value: float) -> str:
    """What Java's Double.toString gives."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    digits, _, exponent = f"{Decimal(repr(float(value))).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def _rounded(value: Decimal, decimals: int) -> Decimal:
    return _EXACT.quantize(value, Decimal(1).scaleb(-decimals))
