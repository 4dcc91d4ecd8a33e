"""The kernel families. Each is built as one program, and checked the first time it is needed.

A family's engine is the package of the same name in clcentroid.opencl. Its module `known_answer`
has a function `verify(context)`, which launches every kernel on a small problem and passes the
results to `expect`. It returns whether they are exactly those in `known_answer.npy`.
"""

from collections.abc import Iterable
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.errors import ClcentroidError

# The .cl files of each family. What they include follows by itself.
FAMILIES = {
    "pso": ["pso/move.cl", "pso/coefficients.cl", "pso/bests.cl", "pso/fitness.cl"],
    "gradient": ["common/probe.cl", "gradient/steps.cl"],
    "scoring": ["scoring/scores.cl"],
}
TRAINING_FAMILIES = ("pso", "gradient")  # the other needs double precision, and is optional


class WrongAnswerError(ClcentroidError):
    pass


def expect(family: str, results: Iterable[NDArray[Any]], tolerance: float) -> bool:
    """Raises unless every number is within `tolerance`. Returns whether all are exact."""
    with (resources.files(f"clcentroid.opencl.{family}") / "known_answer.npy").open("rb") as file:
        known = np.load(file)
    found = np.concatenate([*results], axis=None, dtype=np.float64)
    error = np.abs(found - known).max() if found.shape == known.shape else np.inf
    if not error <= tolerance:  # nor is NaN
        raise WrongAnswerError(f"it gives a wrong answer to a known problem (off by {error:.2g})")
    return bool(error == 0)
