"""Saying a thing about an attribute once, however many folds and models are made of its table."""

from weakref import WeakValueDictionary

from clcentroid.data.columns.attribute import Attribute

_POINTED_OUT: WeakValueDictionary[tuple[int, str], Attribute] = WeakValueDictionary()


def is_first_notice(attribute: Attribute, topic: str = "") -> bool:
    """True once for this very object, which all parts of a table share."""
    is_first = (id(attribute), topic) not in _POINTED_OUT
    _POINTED_OUT[id(attribute), topic] = attribute
    return is_first
