"""One device in use: its queue, memory and built kernels."""

import re
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcentroid.errors import ClcentroidError, NoRoomOnDeviceError, describe
from clcentroid.files import bundled_folder
from clcentroid.opencl.runtime.bindings import cl, is_out_of_memory, launch_error
from clcentroid.opencl.runtime.discovery import Device
from clcentroid.opencl.runtime.families import FAMILIES
from clcentroid.opencl.runtime.plans import Plan

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)

_ALIGNMENT = 4096
_GROUPS_PER_UNIT = 8
_LARGEST_BUFFER = 4 * (2**32 - 1)  # kernels index 4-byte elements with 32 bits


class Kernel:
    """Every whole number is a uint, and a NumPy record is a struct."""

    def __init__(self, handle: cl.Kernel, group: int) -> None:
        self.name: str = handle.function_name
        self._handle, self._group, self._is_typed = handle, group, False

    def enqueue(self, queue: cl.CommandQueue, items: int, arguments: Sequence[Any]) -> cl.Event:
        if not self._is_typed:  # PyOpenCL takes 30 microseconds to guess the type of a scalar
            self._handle.set_scalar_arg_dtypes([_scalar_type(value) for value in arguments])
            self._is_typed = True
        size = -(-items // self._group) * self._group
        return self._handle(queue, (size,), (self._group,), *arguments)


def _scalar_type(value: Any) -> Any:
    return np.uint32 if isinstance(value, int | np.integer) else getattr(value, "dtype", None)


def family_source(family: str) -> str:
    """One source text. Drivers differ on include paths, and their caches miss included files."""
    root, seen = bundled_folder("kernels"), set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        return _INCLUDE.sub(lambda include: expand(include[1]), (root / name).read_text("utf-8"))

    return "\n".join(map(expand, FAMILIES[family]))


def build(context: cl.Context, source: str, defines: Mapping[str, int]) -> cl.Program:
    options = [
        "-cl-std=CL1.2",
        "-w",
        *(f"-D{name}={int(value)}" for name, value in defines.items()),
    ]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log their successes
            program = cl.Program(context, source)
            program.build(options)
            return program
    except cl.Error as error:
        if is_out_of_memory(error):
            raise
        lines = str(error).splitlines()
        cause = next((line for line in lines if "error" in line), lines[0])
        raise ClcentroidError(f"the OpenCL compiler failed: {cause.strip()}") from error


def kernel_needs(kernel: cl.Kernel, device: Device) -> tuple[int, int, int]:
    """The largest group that it allows, and its local and private bytes."""
    info = cl.kernel_work_group_info
    group, local, private = (
        kernel.get_work_group_info(query, device.handle)
        for query in (info.WORK_GROUP_SIZE, info.LOCAL_MEM_SIZE, info.PRIVATE_MEM_SIZE)
    )
    return group, local, private


class Context:
    def __init__(self, device: Device, plan: Plan, contraction_fuses: bool) -> None:
        self.device = device
        with _driver_errors(device):
            self.handle = cl.Context([device.handle])
            self.queue = cl.CommandQueue(self.handle, device.handle)  # or PoCL takes all cores
        self.largest_buffer = min(device.handle.max_mem_alloc_size, _LARGEST_BUFFER)
        self.memory: int = device.handle.global_mem_size
        self.units: int = device.handle.max_compute_units
        self.lock = threading.RLock()  # kernels hold their arguments, so threads take turns
        self._launched: deque[cl.Event] = deque()  # not yet known to have succeeded
        self._contraction_fuses = contraction_fuses
        self.plan = plan
        self._programs: dict[str, cl.Program] = {}
        self._kernels: dict[str, Kernel] = {}

    @property
    def groups(self) -> int:
        """As many as the device can work on at once."""
        return self.units * (1 if self.plan.shape == "vector" else _GROUPS_PER_UNIT)

    def prepare(self, family: str) -> cl.Program:
        """Build a family's kernels. This may shrink the plan, so call it before reading that."""
        while family not in self._programs:
            plan = self.plan
            defines = plan.defines | {
                "CONTRACTION_FUSES": self._contraction_fuses,
                "FORBIDS_UNROLLING": self.device.is_pocl,
                "SPLITS_WIDE_FMA": self.device.is_pocl,
            }
            program = build(self.handle, family_source(family), defines)
            needs = [kernel_needs(kernel, self.device) for kernel in program.all_kernels()]
            limit = min(group for group, _, _ in needs)
            if max(local for _, local, _ in needs) > self.device.handle.local_mem_size:
                limit = min(limit, max(plan.group // 2, 1))  # smaller groups need less
            if plan.group <= limit:
                self._programs[family] = program
            else:
                self.plan, self._programs, self._kernels = plan.within(limit), {}, {}
        return self._programs[family]

    def launcher(self, name: str, items: int, *arguments: Any) -> "Launch":
        """The kernel "family.name" with its first arguments, for at least `items` work-items."""
        if name not in self._kernels:
            family, kernel = name.split(".")
            handle = cl.Kernel(self.prepare(family), kernel)
            self._kernels[name] = Kernel(handle, self.plan.group)
        return Launch(self, self._kernels[name], items, arguments)

    def allocate(self, count: int, dtype: DTypeLike) -> cl.Buffer:
        size = self._checked(max(count, 1) * np.dtype(dtype).itemsize)
        return cl.Buffer(self.handle, cl.mem_flags.READ_WRITE, size)

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        self._checked(array.nbytes)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.handle, flags, hostbuf=np.ascontiguousarray(array))

    def zeros(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """An array to fill and then `adopt`."""
        size = self._checked(count * np.dtype(dtype).itemsize)
        room = np.zeros(size + _ALIGNMENT, np.uint8)
        return room[-room.ctypes.data % _ALIGNMENT :][:size].view(dtype)

    def adopt(self, array: NDArray[Any]) -> cl.Buffer:
        """Like `upload`, but a CPU works on the array itself."""
        if self.device.kind != "cpu":
            return self.upload(array)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self.handle, flags, hostbuf=array)

    def download(
        self, buffer: cl.Buffer, dtype: DTypeLike, first: int = 0, count: int | None = None
    ) -> NDArray[Any]:
        size = np.dtype(dtype).itemsize
        array = np.empty(buffer.size // size if count is None else count, dtype)
        cl.enqueue_copy(self.queue, array, buffer, src_offset=size * first)
        self._check_launches()
        return array

    def finish(self) -> None:
        self.queue.finish()
        self._check_launches()

    def enqueue(self, kernel: Kernel, items: int, arguments: Sequence[Any]) -> cl.Event:
        self._check_launches()
        self._launched.append(event := kernel.enqueue(self.queue, items, arguments))
        return event

    def check_room(self, size: int) -> None:
        """Refuse work whose buffers would not fit together. Drivers find out late, or swap."""
        if size > self.memory:
            raise NoRoomOnDeviceError(
                f"this needs {size >> 20} MiB on the device, but {self.device.name} has "
                f"{self.memory >> 20} MiB; use fewer rows or attributes, or another device"
            )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Exclusive use, with a driver's failure turned into a message."""
        with self.lock, _driver_errors(self.device):
            try:
                yield
            except BaseException as error:  # such as Ctrl-C
                with suppress(cl.Error):
                    self.queue.finish()  # a driver may crash if the process exits under a kernel
                self._launched.clear()
                if isinstance(error, cl.Error):
                    with suppress(cl.Error):  # the old one may fail whatever follows
                        self.queue = cl.CommandQueue(
                            self.handle, self.device.handle, self.queue.properties
                        )
                raise

    def _check_launches(self) -> None:
        """A driver may report a kernel's failure nowhere but in its event."""
        while self._launched and (status := self._launched[0].command_execution_status) <= 0:
            self._launched.popleft()
            if status:
                raise launch_error(status)

    def _checked(self, size: int) -> int:
        if size > self.largest_buffer:
            raise NoRoomOnDeviceError(
                f"this needs a buffer of {size >> 20} MiB, but {self.device.name} allows "
                f"{self.largest_buffer >> 20} MiB; use fewer rows, attributes or particles"
            )
        return size


@contextmanager
def _driver_errors(device: Device) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        if not is_out_of_memory(error):
            raise ClcentroidError(f"{device} failed: {describe(error)}") from error
        traceback.clear_frames(error.__traceback__)  # they hold buffers, which a retry needs freed
        raise NoRoomOnDeviceError(
            f"{device} ran out of memory; use fewer rows or attributes, or another device"
        ) from error


@dataclass(frozen=True)
class Launch:
    """Queues one kernel, again and again."""

    context: Context
    kernel: Kernel
    items: int
    arguments: Sequence[Any]

    def __call__(self, *last_arguments: Any, items: int | None = None) -> cl.Event:
        arguments = (*self.arguments, *last_arguments)
        return self.context.enqueue(self.kernel, items or self.items, arguments)
