"""Choosing the device to train on."""

import os
from functools import cache

from clcentroid.device.runtime.checks import check
from clcentroid.device.runtime.context import Context
from clcentroid.device.runtime.discovery import Device, driver_advice, inventory
from clcentroid.device.runtime.plans import Plan, plan_for
from clcentroid.errors import ClcentroidError, log, quoted

DEVICE_VARIABLE = "CLCENTROID_DEVICE"
_PREFERENCE = ["gpu", "cpu", "other"]


def open_device(wanted: str | int | None = None) -> Context:
    device = choose(wanted)
    return _context(device, plan_for(device))


def choose(wanted: str | int | None = None) -> Device:
    """The best usable device among those that `wanted`, or else the environment, asks for."""
    refusals: list[str] = []
    for device in _candidates(wanted):
        problem = check(device, plan_for(device)).problem
        if not problem:
            for refusal in refusals:
                log.warning("not using %s", refusal)
            return device
        refusals.append(f"{device.name}: {problem}")
    raise ClcentroidError(f"no usable OpenCL device: {'; '.join(refusals)}")


def choose_equals(wanted: str | int | None = None) -> list[Device]:
    """`choose`'s device, and the other usable ones of its kind and driver, to share work among."""
    best = choose(wanted)
    return [
        device
        for device in _candidates(wanted)
        if (device.kind, device.platform) == (best.kind, best.platform)
        and device.handle.host_unified_memory == best.handle.host_unified_memory
        and not check(device, plan_for(device)).problem
    ]


def _candidates(wanted: str | int | None) -> list[Device]:
    """Best first. `wanted` is auto, gpu, cpu, a device's number, or part of its name."""
    found = inventory()
    if not found.devices:
        causes = "; ".join([*found.problems, driver_advice()])
        raise ClcentroidError(f"no OpenCL device was found: {causes}")
    text = (os.environ.get(DEVICE_VARIABLE) or "auto") if wanted is None else str(wanted)
    matching = [device for device in found.devices if _matches(device, text.strip().lower())]
    if not matching:
        origin = f" (from {DEVICE_VARIABLE})" if wanted is None else ""
        present = ", ".join(
            f"{device.number}: {device.name} ({device.kind})" for device in found.devices
        )
        raise ClcentroidError(
            f"no OpenCL device matches {quoted(text)}{origin}; there is {present}"
        )
    # A card with its own memory usually outruns the graphics built into a processor.
    return sorted(matching, key=lambda d: (_PREFERENCE.index(d.kind), d.handle.host_unified_memory))


def _matches(device: Device, wanted: str) -> bool:
    if wanted.isdecimal():
        return device.number == int(wanted)
    if wanted in _PREFERENCE:
        return device.kind == wanted
    return wanted == "auto" or wanted in str(device).lower()


@cache
def _context(device: Device, plan: Plan) -> Context:
    log.info("training on %s", device)
    return Context(device, plan, check(device, plan).contraction_fuses)
