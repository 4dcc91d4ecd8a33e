"""A trained model as a few general steps, from which every export is written."""

from clcentroid.scoring.model import (
    ABSENT,
    Closeness,
    Curve,
    Description,
    Largest,
    Lookup,
    Nearest,
    Number,
    Power,
    Shares,
    Softmax,
    Sum,
    Tree,
)

__all__ = [
    "ABSENT",
    "Closeness",
    "Curve",
    "Description",
    "Largest",
    "Lookup",
    "Nearest",
    "Number",
    "Power",
    "Shares",
    "Softmax",
    "Sum",
    "Tree",
]
