"""Pictures of models and of their tests.

Each function draws on the matplotlib Axes `ax`, or else on a figure of its own that pyplot does
not track, and returns the figure.
"""

from clcentroid.errors import needs_extra

with needs_extra("plot", "plotting"):
    import matplotlib as _matplotlib  # noqa: F401

from clcentroid.plots.canvas import save
from clcentroid.plots.decision_regions import regions
from clcentroid.plots.results import confusion, history, loss, predicted, residuals, roc
from clcentroid.plots.structure import interactions, profiles, shapes, tree

__all__ = [
    "confusion",
    "history",
    "interactions",
    "loss",
    "predicted",
    "profiles",
    "regions",
    "residuals",
    "roc",
    "save",
    "shapes",
    "tree",
]
