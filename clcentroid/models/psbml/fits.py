"""The base fits of one epoch, spread over jobs or gathered into shared launches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from clcentroid.arrays import Floats, Ints
from clcentroid.core.classifier import Classifier, top_classes
from clcentroid.core.parallel.runner import Runner, Task
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe, silenced


class FitTask(NamedTuple):
    """Train on some rows, and predict others."""

    place: str  # for a message, such as "node 3 in epoch 2"
    rows: Ints
    seed: int
    test_rows: Ints
    wants_model: bool


class FitResult(NamedTuple):
    confidences: Floats
    predicted: Ints | None
    model: Classifier | None


def run_fits(
    base: Classifier, data: Instances, fits: Sequence[FitTask], runner: Runner
) -> list[FitResult]:
    """Fits that use a device share launches, in one batch for each worker."""
    size = -(-len(fits) // runner.width) if base.uses_device else 1
    batches = [fits[first : first + size] for first in range(0, len(fits), size)]
    tasks = [Task(_fit, data, (base, batch), base.uses_device) for batch in batches]
    return [result for results in runner.results(tasks) for result in results]


def trained(base: Classifier, data: Instances, rows: Ints, seed: int) -> Classifier:
    with _naming_failures(base, " on the final rows"):
        return base.build_many(data, [rows], [seed])[0]


@silenced()
def _fit(data: Instances, base: Classifier, fits: Sequence[FitTask]) -> list[FitResult]:
    with _naming_failures(base, f" on {fits[0].place}" if len(fits) == 1 else ""):
        row_sets, seeds = [fit.rows for fit in fits], [fit.seed for fit in fits]
        models = base.build_many(data, row_sets, seeds)
        return [_result(model, data, fit) for model, fit in zip(models, fits, strict=True)]


@contextmanager
def _naming_failures(base: Classifier, place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ClcentroidError(f"the base {base.name} failed{place}: {describe(error)}") from error


def _result(model: Classifier, data: Instances, fit: FitTask) -> FitResult:
    distributions = model.distributions_for_instances(data[fit.test_rows])
    confidences = distributions.max(axis=1)
    if not (confidences >= 0).all():
        raise ClcentroidError("it gave probabilities that are not numbers")
    if fit.wants_model:
        return FitResult(confidences, top_classes(distributions), model)
    return FitResult(confidences, None, None)
