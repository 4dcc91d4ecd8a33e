"""Notices about inferred labels that are probably not what the user meant."""

import unicodedata
from collections import Counter

import numpy as np

from clcentroid.data.table.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.errors import listed, log, quoted

_MANY_ROWS = 50  # with as many labels, a column is hardly anything but an identifier


def notice_doubtful_labels(data: Instances) -> None:
    for attribute, column in zip(data.attributes, data.columns, strict=True):
        if _MANY_ROWS <= attribute.num_values == np.count_nonzero(column >= 0):
            log.warning(
                "%s: every row has its own label in %s; if it is an identifier, give --ignore",
                *(data.source, quoted(attribute.name)),
            )
        elif twins := _twins(attribute):
            log.warning(
                "%s: %s has labels that differ only in spelling, and count as different: %s",
                *(data.source, quoted(attribute.name), listed(twins)),
            )


def _twins(attribute: Attribute) -> list[str]:
    folded = [
        " ".join(unicodedata.normalize("NFKC", v).casefold().rstrip(".").split())
        for v in attribute.values
    ]
    counts = Counter(folded)
    # Single letters often differ by case on purpose.
    pairs = zip(attribute.values, folded, strict=True)
    return [label for label, key in pairs if counts[key] > 1 and len(key) > 1]
