"""Small fits whose results are known, from drivers on which the kernels' tests pass."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from clcentroid.arrays import Floats
from clcentroid.opencl.gradient.problem import LOSSES, Checkpoint, Fit, Parameters, Rates, Rows
from clcentroid.opencl.gradient.training import train
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.families import expect

TOLERANCE = 1e-4  # a step moves a parameter by about 1 / 64


def verify(context: Context) -> bool:
    context.prepare("gradient")
    numbers = context.upload(np.array([1 + 2.0**-12, -(1 + 2.0**-11)], np.float32))
    context.launcher("gradient.probe_fusing", 1, numbers)()
    fuses_unasked = context.download(numbers, np.float32)[0]

    results: list[Floats] = []

    def monitor(step: int, checkpoints: Mapping[int, Checkpoint]) -> list[int]:
        results.extend(one.scores.T for one in checkpoints.values())
        return []

    fits = [_fit(loss, rank) for loss, rank in zip(LOSSES, (16, 4, 4, 4), strict=True)]
    plan = context.plan
    for cost in (-plan.unit_products, plan.unit_products):  # so that both kinds of launch are tried
        context.plan = replace(plan, spreading_products=cost)
        for parameters in train(context, fits, monitor=monitor):
            results.extend(parameters)
    context.plan = plan
    return expect("gradient", results, TOLERANCE) and not fuses_unasked


def _fit(loss: str, rank: int) -> Fit:
    def numbers(*shape: int) -> Floats:
        return (np.arange(np.prod(shape)) * 37 % 64 / 64).reshape(shape)

    positions = np.column_stack([numbers(19), np.arange(19) % 3 - 1]).astype(np.float32)
    frequencies, ramps = np.array([[0.5, 0.5, 0.5, 0.5, 0, 0], [-1, 1, 0, 0, 0, 0]])
    entries = csr_array(np.maximum(numbers(19, 2) - 0.5, 0))
    rows = Rows(positions, np.arange(19) % 2.0, np.arange(0, 8, 2), 1, frequencies, ramps, entries)
    if loss == "quantile":
        rows = replace(rows, directions=np.array([-1]))
    table = np.array([[-1], [1], [0.5], [-0.5], [0.25], [0]]) * numbers(2 * rank + 2)
    start = Parameters(table, numbers(2, 3, rank), np.zeros(2))
    order = np.arange(32).reshape(2, 16) % 19
    return Fit(
        rows,
        loss,
        order,
        np.arange(3),
        start,
        np.array([0, 1, 1]),
        steps=2,
        seed=3,
        rates=Rates(*[1 / 64] * 6),
        loss_parameter=0.75 if loss == "quantile" else 1.5,
        input_dropout=0.25,
        view_dropout=0.25,
        decay=1 / 128,
        sparsity=1 / 128,
    )
