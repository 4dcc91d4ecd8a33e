"""Choosing the device to train or predict on."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from clcentroid.errors import ClcentroidError, log, quoted
from clcentroid.opencl.runtime.checks import check
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.discovery import Device, inventory, with_cores
from clcentroid.opencl.runtime.drivers import driver_advice
from clcentroid.opencl.runtime.families import TRAINING_FAMILIES
from clcentroid.opencl.runtime.plans import plan_for
from clcentroid.threads import thread_count

DEVICE_VARIABLE = "CLCENTROID_DEVICE"
# The least products in a step for a GPU: enough to pay for starting it, and to beat each core.
_GPU_PRODUCTS = 16 << 20, 1 << 20
_PREFERENCE = ["gpu", "cpu", "other"]


def open_device(wanted: str | int | None, family: str, products: float = math.inf) -> Context:
    """`choose`'s device, with the family's kernels built in the shape that passed the check.

    If none is named, the CPU stands in for a GPU where a step has too few `products` to fill that.
    """
    device, threads = choose(wanted, family), thread_count()
    if products < _GPU_PRODUCTS[0] + _GPU_PRODUCTS[1] * threads and _wish(wanted) == "auto":
        device = _processor_like(device, [family]) or device
    return _opened(device, family)


def open_for_scoring(wanted: str | int | None) -> Context | None:
    """The best device with double precision that passes. There is no notice of the others."""
    candidates = [device for device in _candidates(wanted) if device.has_doubles]
    for device in candidates:
        if check(device, "scoring").shape:
            return _opened(device, "scoring")
    if refusals := [f"{device.name}: {check(device, 'scoring').problem}" for device in candidates]:
        raise ClcentroidError(f"no usable OpenCL device: {'; '.join(refusals)}")
    return None


def warm_up(wanted: str | int | None) -> None:
    """Check and build ahead of a fit that is timed. That fit reports any failure."""
    for family in TRAINING_FAMILIES:
        with suppress(ClcentroidError):
            open_device(wanted, family)
            open_device(wanted, family, products=0)


def choose(wanted: str | int | None, family: str) -> Device:
    """The best usable device among those that `wanted`, or else the environment, asks for."""
    candidates = _candidates(wanted)
    best = next((device for device in candidates if check(device, family).shape), None)
    if best is None:  # the cause of a remembered failure may have been mended since
        stale = (device for device in candidates if not check(device, family).is_fresh)
        best = next((device for device in stale if check(device, family, afresh=True).shape), None)
    refused = candidates[: candidates.index(best)] if best else candidates
    refusals = [f"{device.name}: {check(device, family).problem}" for device in refused]
    if best is None:
        raise ClcentroidError(f"no usable OpenCL device: {'; '.join(refusals)}")
    notices = [f"not using {refusal}" for refusal in refusals]
    if (result := check(best, family)).failures:
        notices.append(f"using the slower {result.shape} shape on {best.name}: {result.problem}")
    for notice in notices:
        _warn_once(f"{notice}; `clcentroid devices` checks again")
    if not result.is_exact:
        _warn_once(f"{best.name} rounds differently, so its models may differ in the last digits")
    return best


def for_jobs(wanted: str | int | None, jobs: int) -> list[str]:
    """What each job is to ask for. A GPU serves one, so with only GPUs there may be fewer."""
    best, *others = devices = choose_equals(wanted)
    if best.kind == "cpu":
        return [str(best.number)] * jobs
    if _wish(wanted) == "auto" and (cpu := _processor_like(best, TRAINING_FAMILIES)):
        is_first = best == _candidates(wanted)[0]  # if so, its job leaves small work to its core
        named = ["auto" if is_first else str(best.number), *(str(one.number) for one in others)]
        return named + [str(cpu.number)] * (jobs - len(named))
    return [str(device.number) for device in devices]


def choose_equals(wanted: str | int | None = None) -> list[Device]:
    """The best device that runs every family, and others like it."""
    candidates = _candidates(wanted)
    if len(candidates) == 1:  # with nothing to choose, each job checks just the family it needs
        return candidates
    best = candidates[0]
    for family in TRAINING_FAMILIES:
        with suppress(ClcentroidError):  # a job that needs this family will report it
            best = max(best, choose(wanted, family), key=candidates.index)
    return [
        device
        for device in candidates
        if (device.kind, device.platform) == (best.kind, best.platform)
        and device.handle.host_unified_memory == best.handle.host_unified_memory
        and (device == best or all(_is_like(device, best, family) for family in TRAINING_FAMILIES))
    ]


def roundings(wanted: str | int | None) -> list[str]:
    """Equal wherever one seed gives one model. Empty for every device that is exact."""
    found = []
    for family in TRAINING_FAMILIES:
        with suppress(ClcentroidError):  # a fit that needs this family will report it
            found.append(_rounding(choose(wanted, family), family))
    return list(filter(None, found))


def _rounding(device: Device, family: str) -> str:
    result = check(device, family)
    return "" if result.is_exact else f"{family} in the {result.shape} shape on {device.identity}"


def _is_like(device: Device, best: Device, family: str) -> bool:
    """So that a model does not depend on which job trains it."""
    passes = bool(check(device, family).shape)
    return passes and _rounding(device, family) == _rounding(best, family)


def _processor_like(device: Device, families: Sequence[str]) -> Device | None:
    """The best CPU device that makes the same models."""
    processors = (one for one in _candidates("auto") if one.kind == "cpu")
    return next(
        (one for one in processors if all(_is_like(one, device, f) for f in families)), None
    )


def _wish(wanted: str | int | None) -> str:
    text = (os.environ.get(DEVICE_VARIABLE) or "auto") if wanted is None else str(wanted)
    return text.strip().lower()


def _candidates(wanted: str | int | None) -> list[Device]:
    """Best first. `wanted` is auto, gpu, cpu, a device's number, or part of its name."""
    found = inventory()
    if not found.devices:
        causes = "; ".join([*found.problems, driver_advice()])
        raise ClcentroidError(f"no OpenCL device was found: {causes}")
    text = _wish(wanted)
    matching = [device for device in found.devices if _matches(device, text)]
    if not matching:
        origin = f" (from {DEVICE_VARIABLE})" if wanted is None else ""
        present = ", ".join(
            f"{device.number}: {device.name} ({device.kind})" for device in found.devices
        )
        raise ClcentroidError(
            f"no OpenCL device matches {quoted(text)}{origin}; there is {present}"
        )
    return sorted(matching, key=_rank)


def _rank(device: Device) -> tuple[int, bool, bool]:
    # A card with its own memory usually outruns the graphics built into a processor.
    is_built_in = bool(device.handle.host_unified_memory)
    return _PREFERENCE.index(device.kind), is_built_in, device.is_superseded


def _matches(device: Device, wanted: str) -> bool:
    if wanted.isdecimal():
        return device.number == int(wanted)
    if wanted in _PREFERENCE:
        return device.kind == wanted
    return wanted == "auto" or wanted in str(device).lower()


@cache
def _warn_once(notice: str) -> None:
    log.warning("%s", notice)


def _opened(device: Device, family: str) -> Context:
    result, threads = check(device, family), thread_count() * (device.kind == "cpu")
    return _context(device, family, result.shape, result.contraction_fuses, threads)


@cache
def _context(device: Device, family: str, shape: str, fuses: bool, threads: int) -> Context:
    if family in TRAINING_FAMILIES:
        log.info("training on %s", device)
    context = Context(with_cores(device, threads), plan_for(device, shape), fuses)
    with context.in_use():
        context.prepare(family)
    return context
