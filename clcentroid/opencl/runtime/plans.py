"""Launch shapes: how the same computation is cut up for different hardware."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clcentroid.errors import ClcentroidError, quoted
from clcentroid.files import atomic_write, cache_folder
from clcentroid.opencl.runtime.discovery import Device

SHAPE_VARIABLE = "CLCENTROID_KERNEL_SHAPE"
BLOCK = 16  # particles that lie side by side in memory; see kernels/pso/layout.cl


@dataclass(frozen=True)
class Plan:
    shape: str  # how the kernels share out the work: "vector" or "group"
    group: int  # work-items in a group
    lanes: int  # particles that one work-item moves
    tile_rows: int  # rows that one work-item scores: a multiple of 16, or 4 or 8 in a group
    tile_particles: int  # and the particles that it scores on them; always 4 in a group
    task_particles: int  # those of one group: a multiple of 16, and a power of two in a group
    batch_bytes: int  # swarm state per batch: within the cache on a CPU, enough to fill a GPU
    stage_products: int  # the least work that pays for the launches between two stages of rows
    launch_products: int  # the most in one launch, so that a display's watchdog stays calm
    whole_search_rows: int  # up to so many rows, one work-item can make a whole search
    # The gradient engine counts the products of one compute unit:
    unit_products: int  # the most between two waits, for the watchdog and for Ctrl-C
    spreading_products: int  # as many as it could make while a step's phases are launched

    @property
    def defines(self) -> dict[str, int]:
        names = "group", "lanes", "tile_rows", "tile_particles", "task_particles"
        return {name.upper(): getattr(self, name) for name in names}

    def slots(self, particles: int) -> int:
        """`particles`, rounded up to whole blocks, and to whole tasks for a group."""
        unit = BLOCK if self.shape == "vector" else max(BLOCK, self.task_particles)
        return -(-particles // unit) * unit

    def within(self, group_limit: int) -> "Plan":
        """This plan with the largest power-of-two group that the limit allows."""
        group = min(self.group, 1 << group_limit.bit_length() - 1)
        most = self.task_particles if self.shape == "vector" else self.tile_particles * group
        return replace(self, group=group, task_particles=min(self.task_particles, most))


PLANS = {
    "vector": Plan(
        shape="vector",
        group=1,
        lanes=16,
        tile_rows=16,
        tile_particles=4,
        task_particles=64,
        batch_bytes=8 << 20,
        stage_products=1 << 23,
        launch_products=1 << 32,
        whole_search_rows=768,
        unit_products=1 << 32,
        spreading_products=3 << 20,
    ),
    # The default for whatever is not a CPU: within every limit that OpenCL 1.2 promises.
    "group": Plan(
        shape="group",
        group=256,
        lanes=1,
        tile_rows=8,
        tile_particles=4,
        task_particles=64,
        batch_bytes=512 << 20,
        stage_products=1 << 29,
        launch_products=1 << 32,
        whole_search_rows=0,
        unit_products=1 << 31,
        spreading_products=8 << 20,
    ),
}
PLANS["small-group"] = replace(PLANS["group"], group=32)  # the last resort

# Tiles are those fields of a plan that set the speed of the swarms, and change no result.
Tiles = dict[str, Any]

# What `clcentroid devices --tune` tries, in this order.
CHOICES: dict[str, list[Tiles]] = {
    "vector": [
        *({"tile_rows": 16, "tile_particles": particles} for particles in (4, 6, 8)),
        *({"tile_rows": 32, "tile_particles": particles} for particles in (4, 6)),
        *({"task_particles": particles} for particles in (48, 64, 96)),
    ],
    "group": [
        *({"tile_rows": rows} for rows in (4, 8)),
        *({"task_particles": particles} for particles in (32, 64, 128, 256)),
        *({"stage_products": 1 << power} for power in (27, 29, 31, 33)),
    ],
}
# For kinds of device that PLANS, which was tuned on a Zen 3, does not suit. The first line counts
# whose pattern occurs in "NAME, N lanes", where N floats fill a register.
KNOWN_TILES: list[tuple[str, str, Tiles]] = [
    # Its launches are so quick that even small fits are faster when spread.
    ("group", "NVIDIA H[12]00", {"stage_products": 1 << 31, "spreading_products": 3 << 19}),
    ("vector", "^pthread-AMD", {}),  # PoCL 3.0 compiles for 8 lanes there, whatever it reports
    # Not tuned yet. It keeps 8 registers of sums, which is what hides a multiply-add's latency.
    ("vector", ", 16 lanes", {"tile_rows": 32}),
]


def shapes_for(device: Device) -> tuple[str, ...]:
    """The names of the plans to try, from the fastest to the one that asks least of a driver."""
    if forced := os.environ.get(SHAPE_VARIABLE):
        if forced not in PLANS:
            names = ", ".join(PLANS)
            raise ClcentroidError(f"{SHAPE_VARIABLE} must be one of {names}, not {quoted(forced)}")
        return (forced,)
    # rusticl runs work-items in vector lanes itself, as a GPU does.
    has_vectors = device.kind == "cpu" and not device.platform.startswith("rusticl")
    return tuple(name for name, plan in PLANS.items() if has_vectors or plan.lanes == 1)


def plan_for(device: Device, shape: str) -> Plan:
    """With the tiles that were tuned for this device, or else those for its kind."""
    handle = device.handle
    title = f"{device.name}, {handle.native_vector_width_float} lanes"
    known = (tiles for own, kind, tiles in KNOWN_TILES if own == shape and re.search(kind, title))
    plan = replace(PLANS[shape], **next(known, {}) | _stored_tiles(device, shape))
    return plan.within(min(handle.max_work_group_size, handle.max_work_item_sizes[0]))


def store_tiles(device: Device, plan: Plan) -> Tiles:
    tiles = {name: getattr(plan, name) for choice in CHOICES[plan.shape] for name in choice}
    with atomic_write(tiles_file(device, plan.shape)) as stream:
        stream.write(json.dumps(tiles).encode())
    return tiles


def tiles_file(device: Device, shape: str) -> Path:
    digest = hashlib.sha256(f"{device.identity}; {shape}".encode()).hexdigest()[:24]
    return cache_folder() / f"tiles-{digest}.json"


def _stored_tiles(device: Device, shape: str) -> Tiles:
    """A file with anything but the choices is ignored, as the kernels trust these sizes."""
    with suppress(OSError, ValueError, AttributeError):
        tiles: Tiles = json.loads(tiles_file(device, shape).read_bytes())
        allowed = [repr(pair) for choice in CHOICES.get(shape, []) for pair in choice.items()]
        if all(repr(pair) in allowed for pair in tiles.items()):
            return tiles
    return {}
