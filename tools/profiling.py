"""What the driver says of kernels: the time that they take, and what they need."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context, Kernel, kernel_needs


@contextmanager
def timing(context: Context) -> Iterator[dict[str, float]]:
    """After the block, the dictionary has the seconds spent in each kernel."""
    events, seconds, enqueue = [], defaultdict[str, float](float), context.enqueue

    def recorded(kernel: Kernel, *arguments: Any) -> cl.Event:
        events.append((kernel.name, event := enqueue(kernel, *arguments)))
        return event

    profiling = cl.command_queue_properties.PROFILING_ENABLE
    queue = cl.CommandQueue(context.handle, context.device.handle, profiling)
    with patch.multiple(context, queue=queue, enqueue=recorded):
        yield seconds
        queue.finish()
    for name, event in events:
        seconds[name] += (event.profile.end - event.profile.start) / 1e9


def needs(context: Context, family: str) -> dict[str, tuple[int, int, int]]:
    kernels = context.prepare(family).all_kernels()
    return {one.function_name: kernel_needs(one, context.device) for one in kernels}
