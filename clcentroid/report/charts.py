"""Charts as percentages of their area, so that the page can stretch them and not their text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats
from clcentroid.inspection.profile import Distribution
from clcentroid.inspection.wording import number_text, share_text

BARS = 24

_MOST_STEPS = 6
_SUFFIXES = (1e9, "bn"), (1e6, "M"), (1e3, "k")


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[tuple[float, str]]  # percent, text

    def place(self, values: ArrayLike) -> Floats:
        halves = np.clip(np.asarray(values, np.float64), self.low, self.high) / 2
        places: Floats = (halves - self.low / 2) / (self.high / 2 - self.low / 2) * 100
        return places.round(2)


@dataclass(frozen=True)
class Scale:
    """What the effects are: "odds" or "factor" in logarithms, and "amount", for shapes; a
    "probability" or a "number", for a partial dependence.
    """

    kind: str
    axis: Axis  # which all panels share

    @property
    def span(self) -> float:
        return self.axis.high - self.axis.low

    def text(self, effect: float) -> str:
        if self.kind in ("odds", "factor"):
            return f"×{factor_text(effect)}"
        if self.kind == "probability":
            return rate_text(effect)
        decimals = 2 - math.floor(math.log10(self.span))
        text = number_text(effect := round(float(effect), decimals), 15).replace("-", "−")
        return "+" * (self.kind == "amount" and effect > 0) + text

    def of_outcomes(self, means: Floats) -> Floats:
        if self.kind == "odds":
            return log_odds(means)
        return np.log(means.clip(1e-300)) if self.kind == "factor" else means


class Mark(NamedTuple):
    """An SVG path in a square of 100. A dot is a tiny stroke: WebKit distorts one of no length."""

    path: str
    style: str  # its CSS classes
    name: str = ""  # for the legend


@dataclass
class Chart:
    across: Axis
    up: Axis
    across_title: str = ""
    up_title: str = ""
    marks: list[Mark] = field(default_factory=list)
    bars: str = ""  # a path: how the rows are spread along `across`

    def line(self, xs: ArrayLike, ys: ArrayLike, style: str, name: str = "") -> None:
        self.marks.append(Mark("M" + "L".join(self._points(xs, ys)), f"line {style}", name))

    def dots(self, xs: ArrayLike, ys: ArrayLike, style: str, name: str = "") -> None:
        path = "".join(f"M{point}h.001" for point in self._points(xs, ys))
        self.marks.append(Mark(path, f"dots {style}", name))

    def band(self, xs: Floats, lows: Floats, highs: Floats, style: str) -> None:
        if points := self._points(np.append(xs, xs[::-1]), np.append(lows, highs[::-1])):
            self.marks.insert(0, Mark("M" + "L".join(points) + "z", f"band {style}"))

    def whiskers(self, xs: Floats, lows: Floats, highs: Floats, style: str) -> None:
        ends = zip(self._points(xs, lows), self._points(xs, highs), strict=True)
        self.marks.append(Mark("".join(f"M{a}L{b}" for a, b in ends), f"whiskers {style}"))

    def histogram(self, own: Distribution, values: Floats, is_discrete: bool) -> None:
        """Over the range of `values`."""
        span, parts = values[-1] / 2 - values[0] / 2, np.linspace(0, 1, BARS + 1)
        edges = values[0] * (1 - parts) + values[-1] * parts
        if not (values % 1).any() and span < 100:  # each bar holds as many whole numbers
            step = np.ceil(2 * span / BARS)
            edges = np.arange(values[0] - 0.5, values[-1] + step, step)
        ranks = own.ranks(np.nextafter(edges, np.where(edges == edges[0], -np.inf, np.inf)))
        lefts, rights, shares = edges[:-1], edges[1:], np.nan_to_num(np.diff(ranks))
        if is_discrete:
            half = min(span / 12, 0.9 * np.diff(values / 2).min())
            kept = np.isin(own.values, values)
            lefts, rights, shares = own.values[kept] - half, own.values[kept] + half, own.at[kept]
        heights = np.maximum(100 * shares / (shares.max(initial=0) or 1), 9) * (shares > 0)
        sides = zip(self.across.place(lefts), self.across.place(rights), heights, strict=True)
        self.bars = "".join(f"M{a:g} 100v-{h:.0f}H{b:g}V100z" for a, b, h in sides)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> list[str]:
        pairs = zip(self.across.place(xs), 100 - self.up.place(ys), strict=True)
        return [f"{x:.4g} {y:.4g}" for x, y in pairs if not math.isnan(x + y)]


def number_axis(values: ArrayLike, margin: float = 0.04, are_whole: bool = False) -> Axis:
    low, high = _ends(values, margin)
    ticks = _round_numbers(low, high, 1 if are_whole else 0)
    if len(texts := _number_texts(ticks, ticks[1] - ticks[0] if len(ticks) > 1 else 1)) > 3:
        step = 2 if max(map(len, texts)) > 7 else 1  # long ones would run into each other
        ticks, texts = ticks[::step], texts[::step]
    return _axis(low, high, ticks, texts)


def share_axis(values: ArrayLike) -> Axis:
    """From 0 to a round percentage."""
    top = max(float(np.nanmax(np.append(values, 0))), 1e-4)
    step = _round_numbers(0, top)[1]
    ticks = [step * count for count in range(math.ceil(top / step - 1e-9) + 1)]
    return _axis(0, ticks[-1], ticks, [f"{100 * tick:.4g}%" for tick in ticks])


def factor_axis(logarithms: ArrayLike) -> Axis:
    """Halving and doubling take the same room."""
    low, high = _ends(np.clip(logarithms, -30, 30), 0.04)
    factors = _round_numbers(math.exp(low), math.exp(high))
    if high - low > 1.5:
        base = 2.0 if high - low < 4.5 else 10.0
        first, last = low / math.log(base), high / math.log(base)
        powers = range(math.ceil(first), math.floor(last) + 1)
        factors = [base**power for power in powers if power % (len(powers) // _MOST_STEPS + 1) == 0]
    texts = [f"×{one:g}" for one in factors]
    return _axis(low, high, np.log(factors).tolist(), texts)


def date_axis(values: ArrayLike) -> Axis:
    """Of milliseconds from 1970."""
    low, high = _ends(values, 0.02)
    ticks = [low + (high - low) * part for part in (0.2, 0.8)]
    style = "%Y-%m-%d" if high - low > 4e8 else "%m-%d %H:%M"
    seconds = np.clip(ticks, -6e13, 2.5e14) / 1000  # the years that Python knows
    moments = [datetime(1970, 1, 1) + timedelta(seconds=one) for one in seconds]
    return _axis(low, high, ticks, [format(moment, style) for moment in moments])


def rate_text(share: float) -> str:
    """With two digits of a rare outcome."""
    rarer = min(share, 1 - share)
    return share_text(share, int(0 < rarer < 0.0995) + int(0 < rarer < 0.00995))


def amount_text(number: float) -> str:
    """With three digits, which is as many as a mean of test rows deserves."""
    rounded = float(f"{number:.3g}") if abs(number) >= 1e4 else number
    return number_text(rounded, 3).replace("nan", "-")


def factor_text(logarithm: float) -> str:
    factor = math.exp(np.clip(logarithm, -700, 700))
    return f"{factor:.2f}" if 0.1 <= factor < 10 else number_text(factor, 2)


def log_odds(shares: Floats) -> Floats:
    shares = shares.clip(1e-6, 1 - 1e-6)
    return np.log(shares / (1 - shares))


def _axis(low: float, high: float, ticks: Sequence[float], texts: list[str]) -> Axis:
    places = Axis(low, high, []).place(ticks).tolist()
    return Axis(low, high, list(zip(places, texts, strict=True)))


def _ends(values: ArrayLike, margin: float) -> tuple[float, float]:
    known = np.asarray(values, np.float64)
    known = known[np.isfinite(known)].clip(-1e307, 1e307)
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    room = margin * (high - low)
    if room <= max(1e-14 * abs(low), 1e-300):
        room = max(margin * abs(low), 1e-300) if low else 1
    return low - room, high + room


def _round_numbers(low: float, high: float, least_step: float = 0) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= _MOST_STEPS + 1e-9)
    step = max(step, least_step)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [step * count for count in counts]


def _number_texts(ticks: list[float], step: float) -> list[str]:
    largest = max(map(abs, ticks), default=0)
    for unit, suffix in _SUFFIXES:
        if max(unit, 1e4) <= largest < 1e13 and step >= unit / 10:
            return [f"{tick / unit:.5g}{suffix}" if tick else "0" for tick in ticks]
    return [number_text(tick, 4, tick + step).replace(",", "") for tick in ticks]
