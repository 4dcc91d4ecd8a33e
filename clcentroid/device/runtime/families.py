"""The kernel families. Each is built as one program, and checked the first time it is needed.

A family's engine is the package of the same name in clcentroid.device. Its module `known_answer`
has a function `verify(context)`, which launches every kernel on a small problem and passes the
results to `expect`.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.errors import ClcentroidError

# The .cl files of each family. What they include follows by itself.
FAMILIES = {
    "pso": [
        "pso/move.cl",
        "pso/coefficients.cl",
        "pso/bests.cl",
        "pso/pruning.cl",
        "pso/fitness.cl",
    ],
    "gradient": ["common/probe.cl", "gradient/steps.cl"],
    "scoring": ["scoring/scores.cl"],
}
TRAINING_FAMILIES = ("pso", "gradient")  # the other needs double precision, and is optional


class WrongAnswerError(ClcentroidError):
    pass


def expect(digest: str, results: Iterable[NDArray[Any]]) -> None:
    """Compare bit for bit, which also catches a driver that rounds differently."""
    numbers = np.concatenate([*results], axis=None, dtype="<f8")
    found = hashlib.sha256(numbers.tobytes()).hexdigest()[:16]
    if found != digest:
        raise WrongAnswerError(f"it gives a wrong answer to a known problem ({found})")
