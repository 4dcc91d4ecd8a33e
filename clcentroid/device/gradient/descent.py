"""Gradient steps on a layout: the host side of kernels/gradient/descent.cl."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clcentroid.device.gradient.mapped_rows import MappedRows, padded, padded_size
from clcentroid.device.pso.problem import Descent, Layout

_STEPS_AHEAD = 64  # how far the host may queue ahead of the device


def descend(
    rows: MappedRows, layout: Layout, descent: Descent, must_stop: Callable[[], bool]
) -> Layout:
    context, lanes, upload = rows.context, rows.context.plan.lanes, rows.context.upload
    steps, batch = descent.order.shape
    centroids, (inputs, rank), classes = len(layout.classes), layout.mix.shape, rows.class_count
    span, width, total = rows.span, padded_size(rank), batch + centroids

    points = upload(padded(np.vstack([np.zeros((batch, inputs)), layout.centroids])))
    mix, linear_map = upload(padded(layout.mix)), upload(padded(layout.map))
    turned_map = upload(padded(layout.map.T, width))
    scales = upload(np.pad(layout.scales, ((0, 0), (0, 2))))
    mapped, slopes, turned = (
        rows.floats(total * width),
        rows.floats(total * width),
        rows.floats(batch * width),
    )
    distances, choices, pulls = (rows.floats(classes * batch) for _ in range(3))
    centroid_slopes, map_slopes = rows.floats(centroids * span), rows.floats(inputs * width)
    centroid_momenta, mix_momenta, mean_squares = (
        upload(np.zeros(count, np.float32))
        for count in (centroids * span, inputs * width, centroids + inputs)
    )
    row_classes, starts = rows.floats(batch), rows.class_starts(layout)
    if context.plan.shape == "vector":
        runs = np.column_stack([np.arange(classes), starts[:-1], starts[1:]])
    else:
        runs = np.column_stack([layout.classes, np.arange(centroids), np.arange(centroids) + 1])

    half_widths = padded(descent.noise[None] * 6**0.5)
    draw_batch = context.launcher(
        "gradient.draw_batch",
        batch * span // lanes,
        *(batch, span, descent.seed % 2**32, descent.seed >> 32, rows.buffer, rows.classes),
        *(upload(descent.order.astype(np.uint32)), upload(half_widths), points, row_classes),
    )
    find_gradients = [
        rows.product(
            (total, inputs, width),
            (points, 0, span, 1),
            linear_map,
            mapped,
            (turned, batch),
        ),
        context.launcher(
            "gradient.find_nearest",
            batch // lanes * classes,
            *(
                batch,
                classes,
                rank,
                width,
                turned,
                mapped,
                batch,
                upload(starts),
                distances,
                choices,
            ),
        ),
        context.launcher(
            "gradient.find_pulls", batch // lanes, batch, classes, row_classes, distances, pulls
        ),
        context.launcher(
            "gradient.find_slopes",
            (len(runs) + batch) * width // lanes,
            *(batch, classes, width, len(runs), upload(runs.astype(np.uint32))),
            *(mapped, choices, pulls, slopes),
        ),
        rows.product((inputs, total, width), (points, 0, 1, span), slopes, map_slopes),
        rows.product(
            (centroids, rank, span),
            (slopes, batch * width, width, 1),
            turned_map,
            centroid_slopes,
        ),
    ]
    take_step = context.launcher(
        "gradient.take_step",
        centroids + inputs,
        *(
            batch,
            centroids,
            inputs,
            span,
            width,
            upload(schedule(descent)),
            upload(padded(rows.box)),
        ),
        *(points, centroid_slopes, centroid_momenta, mix, upload(padded(descent.first_mix))),
        *(map_slopes, mix_momenta, scales, mean_squares, linear_map, turned_map),
    )

    for step in range(steps):
        draw_batch(step)
        for launch in find_gradients:
            launch()
        event = take_step(step)
        if (step + 1) % _STEPS_AHEAD == 0:
            event.wait()
            if must_stop():
                break
    return layout._replace(
        centroids=context.download(points, np.float32).reshape(-1, span)[batch:, :inputs],
        mix=context.download(mix, np.float32).reshape(-1, width)[:, :rank],
        scales=context.download(scales, np.float32).reshape(-1, 4)[:, :2],
    )


def schedule(descent: Descent) -> NDArray[np.float32]:
    """A Step (descent.cl) for each step. Rates fall linearly to 0, and count per parameter."""
    steps, batch = descent.order.shape
    done = np.arange(1, steps + 1)
    factors = (1 - (done - 1) / steps) * np.sqrt(1 - 0.98**done) / (1 - 0.9**done)
    rates = np.outer(factors, descent.rates * np.sqrt([*descent.first_mix.shape, 1]))
    return np.hstack([rates, np.tile(np.multiply(descent.shrinkage, batch), (steps, 1))]).astype(
        np.float32
    )
