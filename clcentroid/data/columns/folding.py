"""Text without the differences that come from how it was typed.

The rule works on one character at a time, so that an exported model can follow it.
"""

import unicodedata

MARKS = dict(zip("‘’“”„‐‑–—−", '\'\'"""-----', strict=True))


def plain_text(text: str) -> str:
    """Without padding, with accents apart from their letters, and as on a plain keyboard."""
    text = text.strip()
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFD", "".join(map(plain_character, text)))


def plain_character(character: str) -> str:
    """Any blank is a space, quotes and dashes are straight, and letters have their usual width."""
    if character.isspace():
        return " "
    has_other_width = "\uff01" <= character <= "\uff9f"
    return MARKS.get(character) or unicodedata.normalize(
        "NFKD" if has_other_width else "NFD", character
    )


def without_stop(text: str) -> str:
    return text.removesuffix(".").rstrip()
