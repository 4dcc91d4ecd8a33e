"""Finding the OpenCL devices of this machine."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from clcentroid.errors import ClcentroidError
from clcentroid.opencl.runtime.bindings import cl, environment
from clcentroid.opencl.runtime.caches import pocl_cache
from clcentroid.opencl.runtime.drivers import extra_drivers, installed_pocl


@dataclass(frozen=True)
class Device:
    number: int
    kind: str  # gpu, cpu or other
    name: str
    platform: str
    driver: str  # enough to tell one installed driver from another
    handle: cl.Device

    def __str__(self) -> str:
        return f"{self.name} ({self.kind}, {self.platform})"

    @property
    def identity(self) -> str:
        return f"{self.name}; {self.driver}"

    @property
    def has_doubles(self) -> bool:
        return "cl_khr_fp64" in self.handle.extensions.split()

    @property
    def is_pocl(self) -> bool:
        return self.platform.startswith("Portable Computing Language")

    @property
    def is_superseded(self) -> bool:
        """The PoCL that came with the install, once a newer one was downloaded."""
        return "PoCL 3.0" in self.platform and bool(installed_pocl())


@dataclass(frozen=True)
class Inventory:
    devices: list[Device]
    problems: list[str]  # about drivers that offer no device
    process: int


def inventory() -> Inventory:
    found = _discover()
    if found.process != os.getpid():
        raise ClcentroidError(
            "OpenCL cannot be used in a process forked after its first use; "
            "start workers with the 'spawn' method"
        )
    return found


@cache
def _discover() -> Inventory:
    devices: list[Device] = []
    problems: list[str] = []
    try:
        with extra_drivers(), environment(POCL_CACHE_DIR=str(pocl_cache())):
            listed = dict.fromkeys(cl.get_platforms())  # a driver may be named in two places
            platforms = [(platform, _devices_of(platform)) for platform in listed]
    except cl.Error:
        platforms = []
    for platform, handles in platforms:
        title = f"{platform.name.strip()}, {' '.join(platform.version.split()[:4])}"
        if not handles:
            problems.append(f"{title} offers no device")
        for handle in handles:
            driver = f"{platform.version} {handle.version} {handle.driver_version}"
            devices.append(
                Device(len(devices), _kind(handle), handle.name.strip(), title, driver, handle)
            )
    return Inventory(devices, problems, os.getpid())


@cache
def with_cores(device: Device, count: int) -> Device:
    """A part of a CPU device, if its driver can divide it. A `count` of 0 is all."""
    if 0 < count < device.handle.max_compute_units:
        with suppress(cl.Error):
            division: list[Any] = [cl.device_partition_property.EQUALLY, count]
            return replace(device, handle=device.handle.create_sub_devices(division)[0])
    return device


def _devices_of(platform: cl.Platform) -> list[cl.Device]:
    try:
        return platform.get_devices()
    except cl.Error:
        return []


def _kind(handle: cl.Device) -> str:
    if handle.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if handle.type & cl.device_type.CPU else "other"
