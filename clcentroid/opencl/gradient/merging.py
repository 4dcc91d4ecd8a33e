"""Several calls of `train` as one, so that small fits fill the device together."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from clcentroid.opencl.gradient.problem import Checkpoint, Fit, Parameters
from clcentroid.opencl.gradient.training import Monitor, train
from clcentroid.opencl.runtime.context import Context

Call = tuple[Sequence[Fit], Monitor | None]


def train_together(context: Context, calls: Sequence[Call]) -> list[list[Parameters]]:
    """What `train` returns for each call. Each monitor sees just what it would see alone."""
    results: dict[int, list[Parameters]] = {}
    for is_watched in (True, False):
        alike = {n: call for n, call in enumerate(calls) if (call[1] is not None) == is_watched}
        if alike:
            results |= dict(zip(alike, _merged(context, list(alike.values())), strict=True))
    return [results[number] for number in range(len(calls))]


def _merged(context: Context, calls: Sequence[Call]) -> list[list[Parameters]]:
    spans = list(pairwise(accumulate((len(fits) for fits, _ in calls), initial=0)))

    def monitor_all(step: int, shown: Mapping[int, Checkpoint]) -> list[int]:
        going = []
        for (fits, monitor), (first, end) in zip(calls, spans, strict=True):
            own = {n - first: shown[n] for n in range(first, end) if n in shown}
            if own and monitor:
                own_step = min(step, max(fit.steps for fit in fits))  # they stand still from there
                going += [first + number for number in monitor(own_step, own)]
        return going

    all_fits = [fit for fits, _ in calls for fit in fits]
    trained = train(context, all_fits, None if calls[0][1] is None else monitor_all)
    return [trained[first:end] for first, end in spans]
