"""Numbers as spreadsheets write them, with either decimal mark and with thousands marks."""

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.values import TextArray

# Also near misses, such as "$4" or "3.5 mm", which must not pass silently as labels.
_NUMBER_LIKE = (
    r"^[-+−(]?[$€£]?\s?-?(\d+|\d{1,3}([.,'’\pZ]\d{3})+|\d*)([.,]\d*)?([eE][-+]?\d+|\s?[%$€£)])?$"
    r"|^-?\d+[.,]\d+\s?\pL{1,3}$"
)
_THOUSANDS = {".": r"[,'’\pZ]", ",": r"[.'’\pZ]"}


def number_share(texts: TextArray) -> float:
    """Of the values that are not missing, how many look like numbers; 1 if there are none."""
    has_digit = pc.match_substring_regex(texts, r"\d")
    share = pc.mean(pc.and_(has_digit, pc.match_substring_regex(texts, _NUMBER_LIKE))).as_py()
    return 1.0 if share is None else float(share)


def shown_marks(texts: TextArray) -> set[str]:
    """The decimal marks that some value proves. "1,250" proves nothing."""
    marks = set()
    for mark, other in (".", ","), (",", "."):
        own, group = rf"\{mark}", rf"\d{{1,3}}(\{other}\d{{3}})"
        proofs = [
            rf"\d*{own}(\d{{1,2}}|\d{{4,}}|\d+[eE][-+]?\d+)",
            rf"(0?|\d{{4,}}){own}\d+",
            rf"\d{{1,3}}({_THOUSANDS[mark]}\d{{3}})+{own}\d+",
            rf"{group}{{2,}}",
        ]
        if pc.any(pc.match_substring_regex(texts, rf"^[-+−]?({'|'.join(proofs)})$")).as_py():
            marks.add(mark)
    return marks


def plain_numbers(texts: TextArray, decimal: str | None) -> TextArray:
    """Without thousands marks, and with a decimal point. Whatever is not a number stays wrong."""
    texts = pc.replace_substring(texts, "−", "-")
    marks = _THOUSANDS[decimal] if decimal else r"['’\pZ]"
    is_grouped = pc.match_substring_regex(
        texts, rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+(\{decimal or '.'}\d*)?$"
    )
    if pc.any(is_grouped).as_py():
        texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, marks, ""), texts)
    if decimal != ",":
        return texts
    wrong = pa.scalar("not a number")
    return pc.if_else(pc.match_substring(texts, "."), wrong, pc.replace_substring(texts, ",", "."))
