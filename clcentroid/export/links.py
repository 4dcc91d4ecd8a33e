"""Each link's formula, written once for all targets, in the operators of ONNX."""

from collections.abc import Callable, Mapping, Sequence
from math import inf

from clcentroid.scoring.links import Link, Number, Power, Softmax
from clcentroid.scoring.model import Description

Apply = Callable[..., str]  # an operator to its operands, which are earlier results or floats

_ARITHMETIC = {"Add": "({} + {})", "Sub": "({} - {})", "Mul": "({} * {})", "Div": "({} / {})"}


def odds(apply: Apply, link: Link, score: str, top: str) -> str:
    """What a class's probability is in proportion to. `top` is the row's largest score."""
    if isinstance(link, Softmax):
        return apply("Exp", apply("Sub", score, top))
    if isinstance(link, Power):
        sizes = [apply("Mul", one, -1.0) for one in (score, top)]
        warped = [apply("Pow", s, link.power) if link.power else apply("Log", s) for s in sizes]
        gap = apply("Pow", apply("Abs", apply("Sub", *warped)), link.bend)
        return apply("Exp", apply("Div", gap, -link.temperature))
    return score


def number(apply: Apply, link: Number, scores: Sequence[str], exposure: str | None = None) -> str:
    if step := link.resolution:
        scores = [apply("Mul", apply("Round", apply("Div", one, step)), step) for one in scores]
    value = apply("Sub", scores[1], scores[0]) if len(scores) == 2 else scores[0]
    if link.is_logarithmic:
        value = apply("Exp", apply("Min", value, link.LARGEST_LOGARITHM))
    value = apply("Add", link.offset, apply("Mul", link.unit, value))
    value = apply("Max", value, link.least) if link.least > -inf else value
    return apply("Mul", value, apply("Positive", exposure)) if exposure else value


def quantiles(apply: Apply, model: Description, number: str, spread: str) -> list[str]:
    """Adding 0 times the number keeps them missing where it is, which Max may not."""
    found = [apply("Add", number, apply("Mul", spread, n)) for _, n in model.quantiles]
    if (least := getattr(model.link, "least", -inf)) > -inf:
        found = [apply("Add", apply("Max", one, least), apply("Mul", number, 0)) for one in found]
    return found


def least_tied(apply: Apply, top: str) -> str:
    """The least score that ties with the largest, as in `Description.answers`."""
    return apply("Sub", top, apply("Mul", Description.TIE, apply("Add", 1.0, apply("Abs", top))))


def as_text(templates: Mapping[str, str], literal: Callable[[float], str]) -> Apply:
    """For a language with these functions, and the usual arithmetic."""

    def apply(operator: str, *operands: str | float) -> str:
        texts = (one if isinstance(one, str) else literal(float(one)) for one in operands)
        return {**_ARITHMETIC, **templates}[operator].format(*texts)

    return apply
