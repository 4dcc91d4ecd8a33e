"""The one representation of a trained model, which predictions, reasons and exports all read."""

from clcentroid.scoring.inputs import ABSENT, Curve, Lookup
from clcentroid.scoring.links import Number, Power, Shares, Softmax
from clcentroid.scoring.model import Closeness, Description, Largest, Nearest, Sum, Tree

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
