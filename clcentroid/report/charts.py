"""Charts as percentages of their area, so that the page can stretch them and not their text."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats
from clcentroid.inspection.wording import number_text, share_text

_MOST_STEPS = 6
_SUFFIXES = (1e9, "bn"), (1e6, "M"), (1e3, "k")


class Axis(NamedTuple):
    low: float
    high: float
    ticks: dict[float, str]

    def place(self, values: ArrayLike) -> Floats:
        halves = np.clip(np.asarray(values, np.float64), self.low, self.high) / 2
        places: Floats = (halves - self.low / 2) / (self.high / 2 - self.low / 2) * 100
        return places.round(2)


class Chart(NamedTuple):
    """Gives SVG paths in a square of 100."""

    across: Axis
    up: Axis

    def line(self, xs: ArrayLike, ys: ArrayLike) -> str:
        return "".join(f"{'L' if n else 'M'}{at}" for n, at in enumerate(self._points(xs, ys)))

    def dots(self, xs: ArrayLike, ys: ArrayLike) -> str:
        """Each is a tiny stroke: WebKit distorts one of no length."""
        return "".join(f"M{point}h.001" for point in self._points(xs, ys))

    def band(self, xs: Floats, lows: Floats, highs: Floats) -> str:
        return self.line(np.append(xs, xs[::-1]), np.append(lows, highs[::-1]))

    def whiskers(self, xs: Floats, lows: Floats, highs: Floats) -> str:
        return "".join(self.line([x, x], ends) for x, *ends in zip(xs, lows, highs, strict=True))

    def bars(self, edges: Floats, shares: Floats) -> str:
        """Of a histogram, in which even the rarest values show."""
        heights = np.maximum(100 * shares / (shares.max() or 1), 9) * (shares > 0)
        places = self.across.place(edges)
        sides = zip(places, places[1:], heights, strict=False)
        return "".join(f"M{left:g} 100v-{high:.0f}H{right:g}V100z" for left, right, high in sides)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> list[str]:
        pairs = zip(self.across.place(xs), 100 - self.up.place(ys), strict=True)
        return [f"{x:.4g} {y:.4g}" for x, y in pairs if not math.isnan(x + y)]


def number_axis(values: ArrayLike, are_whole: bool = False) -> Axis:
    low, high = _ends(values)
    ticks, step = _round_numbers(low, high, least_step=int(are_whole))
    texts = [number_text(tick, 4, tick + step).replace(",", "") for tick in ticks]
    for unit, suffix in _SUFFIXES[::-1]:
        if max(unit, 1e4) <= max(map(abs, ticks)) < 1e13 and step >= unit / 10:
            texts = [f"{tick / unit:.5g}{suffix}" if tick else "0" for tick in ticks]
    stride = 2 if len(texts) > 3 and max(map(len, texts)) > 7 else 1  # long ones would collide
    return Axis(low, high, dict(zip(ticks[::stride], texts[::stride], strict=True)))


def share_axis(values: ArrayLike) -> Axis:
    """From 0 to a round percentage."""
    top = float(np.nanmax(np.append(values, 1e-4)))
    step = _round_numbers(0, top)[1]
    ticks = [step * count for count in range(math.ceil(top / step - 1e-9) + 1)]
    return Axis(0, ticks[-1], {tick: f"{100 * tick:.4g}%" for tick in ticks})


def factor_axis(logarithms: ArrayLike) -> Axis:
    """Halving and doubling take the same room."""
    low, high = _ends(np.clip(logarithms, -30, 30))
    factors = _round_numbers(math.exp(low), math.exp(high))[0]
    if high - low > 1.5:
        base = 2.0 if high - low < 4.5 else 10.0
        powers = _round_numbers(low / math.log(base), high / math.log(base), least_step=1)[0]
        factors = [base**power for power in powers]
    return Axis(low, high, {math.log(factor): f"×{factor:g}" for factor in factors})


def date_axis(milliseconds: ArrayLike) -> Axis:
    low, high = _ends(milliseconds)
    ticks = low + (high - low) * np.array([0.2, 0.8])
    moments = ticks.clip(-9e18, 9e18).astype("datetime64[ms]")
    texts = np.datetime_as_string(moments, "D" if high - low > 4e8 else "m")
    return Axis(low, high, dict(zip(ticks, np.strings.replace(texts, "T", " "), strict=True)))


def rate_text(share: float) -> str:
    """With two digits of a rare outcome."""
    rarer = min(share, 1 - share)
    return share_text(share, int(0 < rarer < 0.0995) + int(0 < rarer < 0.00995))


def amount_text(number: float) -> str:
    """With three digits, which is as many as a mean of test rows deserves."""
    rounded = float(f"{number:.3g}") if abs(number) >= 1e4 else number  # less may be a year
    return number_text(rounded, 3).replace("nan", "-")


def factor_text(logarithm: float) -> str:
    factor = math.exp(np.clip(logarithm, -700, 700))
    return f"{factor:.2f}" if 0.1 <= factor < 10 else number_text(factor, 2)


def _ends(values: ArrayLike) -> tuple[float, float]:
    """With a margin, so that they differ."""
    known = np.asarray(values, np.float64)
    known = known[np.isfinite(known)].clip(-1e307, 1e307)
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    room = 0.04 * (high - low)
    if room <= max(1e-14 * abs(low), 1e-300):
        room = max(0.04 * abs(low), 1e-300) if low else 1
    return low - room, high + room


def _round_numbers(low: float, high: float, least_step: float = 0) -> tuple[list[float], float]:
    """And the step between them."""
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= _MOST_STEPS + 1e-9)
    step = max(step, least_step)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [step * count for count in counts], step
