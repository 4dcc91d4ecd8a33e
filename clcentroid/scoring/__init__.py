"""The one representation of a trained model, which predictions, reasons and exports all read."""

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
