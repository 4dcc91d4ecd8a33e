"""The base fits of one epoch, spread over jobs or gathered into shared launches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.base import top_classes
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, describe
from clcentroid.parallel.runner import Runner, Task


class Order(NamedTuple):
    """Train on some rows, and predict others."""

    place: str  # for a message, such as "node 3 in epoch 2"
    rows: Ints
    seed: int
    judged: Ints
    wants_model: bool


class Outcome(NamedTuple):
    confidences: Floats
    predicted: Ints | None
    model: Classifier | None


def carry_out(
    base: Classifier, data: Instances, orders: Sequence[Order], runner: Runner
) -> list[Outcome]:
    """Fits that use a device share launches, in one batch for each worker."""
    size = -(-len(orders) // runner.width) if base.uses_device else 1
    tasks = [
        Task(_fit, data, (base, orders[first : first + size]), base.uses_device)
        for first in range(0, len(orders), size)
    ]
    return [outcome for outcomes in runner.results(tasks) for outcome in outcomes]


def trained(base: Classifier, data: Instances, rows: Ints, seed: int) -> Classifier:
    with _blaming(base, " on the final rows"):
        return base.build_many(data, [rows], [seed])[0]


def _fit(data: Instances, base: Classifier, orders: Sequence[Order]) -> list[Outcome]:
    with _blaming(base, f" on {orders[0].place}" if len(orders) == 1 else ""):
        models = base.build_many(
            data, [order.rows for order in orders], [order.seed for order in orders]
        )
        return [_outcome(model, data, order) for model, order in zip(models, orders, strict=True)]


@contextmanager
def _blaming(base: Classifier, place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ClcentroidError(f"the base {base.name} failed{place}: {describe(error)}") from error


def _outcome(model: Classifier, data: Instances, order: Order) -> Outcome:
    distributions = model.distributions_for_instances(data[order.judged])
    confidences = distributions.max(axis=1)
    if not (confidences >= 0).all():
        raise ClcentroidError("it gave probabilities that are not numbers")
    if order.wants_model:
        return Outcome(confidences, top_classes(distributions), model)
    return Outcome(confidences, None, None)
