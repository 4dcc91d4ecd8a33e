"""`cooperative` on large generated tables: against LightGBM, and by each dimension. Linux only."""

from typing import NamedTuple

import numpy as np

from clcentroid import Attribute, Instances
from tools.benchmark.common import (
    Setup,
    in_new_process,
    peak_megabytes,
    print_header,
    print_row,
    restart_peak,
    seconds,
)
from tools.benchmark.quality.everyday import fitted_peer, loss, peer_table

ROWS, TEST_ROWS = 2_000_000, 200_000


class Shape(NamedTuple):
    rows: int = 20_000
    attributes: int = 30
    labels: int = 0  # of one more attribute
    classes: int = 2


TENFOLD = {
    "rows, from 200,000": (Shape(rows=200_000), Shape(rows=ROWS)),
    "attributes, from 30": (Shape(), Shape(attributes=300)),
    "labels of an attribute, from 500": (Shape(labels=500), Shape(labels=5000)),
    "classes, from 3": (Shape(classes=3), Shape(classes=30)),
}


def run(setup: Setup) -> None:
    print_header(f"{ROWS:,} × 30", "seconds", "LightGBM's", "ratio", "test log loss", "LightGBM's")
    setup.trained("cooperative", generated(Shape(rows=100)))
    for classes in 2, 3:
        print_row(f"{classes} classes", *_against_lightgbm(setup, Shape(ROWS, classes=classes)))
    print()
    print_header("Ten times the", "seconds", "growth", "added memory, MB", "growth")
    for title, shapes in TENFOLD.items():
        before, after = (in_new_process(_cost, setup, shape) for shape in shapes)
        time, memory = np.divide(after, before)
        print_row(title, after[0], time, round(after[1]), memory)


def _against_lightgbm(setup: Setup, shape: Shape) -> list[object]:
    train, test = generated(shape), generated(shape._replace(rows=TEST_ROWS), seed=0)
    frame, models = peer_table("LightGBM", train), []
    ours = seconds(lambda: models.append(setup.trained("cooperative", train, effort=setup.effort)))
    theirs = seconds(lambda: models.append(fitted_peer("LightGBM", frame, train, 1)))
    answers = (
        models[0].distributions_for_instances(test),
        models[1].predict_proba(peer_table("LightGBM", test)),
    )
    return [ours, theirs, ours / theirs, *(f"{loss(answer, test):.4f}" for answer in answers)]


def _cost(setup: Setup, shape: Shape) -> tuple[float, float]:
    """Seconds, and the megabytes that training adds to a warm process that holds the table."""
    setup.trained("cooperative", generated(Shape(rows=100)))
    data = generated(shape)
    before = restart_peak()
    took = seconds(lambda: setup.trained("cooperative", data, effort=setup.effort))
    return took, peak_megabytes() - before


def generated(shape: Shape, seed: int = 1) -> Instances:
    """The classes are equal ranges of a noisy score, on which every attribute bears."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=10_000)
    x = random.normal(size=(shape.attributes, shape.rows))
    score = x[0] * x[1] + np.sin(2 * x[2]) + x[3] * (x[4] > 0) + (x[5] > 0.5) * (x[6] < 0)
    score += effects[: len(x)] @ x / len(x) ** 0.5 + random.logistic(size=shape.rows) / 2
    attributes, columns = [Attribute(f"x{i}") for i in range(len(x))], list(x)
    if shape.labels:
        attributes.append(Attribute("code", "nominal", list(map(str, range(shape.labels)))))
        columns.append(random.integers(shape.labels, size=shape.rows))
        score += effects[columns[-1]] / 2
    cuts = np.quantile(score, np.arange(1, shape.classes) / shape.classes)
    label = Attribute("class", "nominal", list(map(str, range(shape.classes))))
    return Instances([*attributes, label], [*columns, np.searchsorted(cuts, score)])
