"""The record of a search for the number of centroids."""

from typing import NamedTuple


class Stage(NamedTuple):
    """One size that was tried. The error is a share of the held-out rows' weight.

    On few rows the sizes are gone through twice, the second time with more noise.
    """

    centroids: int
    validation_error: float
    chosen: bool
