"""Launch shapes: how the same computation is cut up for different hardware."""

import os
from dataclasses import dataclass, replace

from clcentroid.errors import ClcentroidError, quoted
from clcentroid.opencl.runtime.discovery import Device

SHAPE_VARIABLE = "CLCENTROID_KERNEL_SHAPE"
BLOCK = 16  # particles that lie side by side in memory; see kernels/pso/layout.cl


@dataclass(frozen=True)
class Plan:
    shape: str  # how the kernels share out the work: "vector" or "group"
    group: int  # work-items in a group
    lanes: int  # particles that one work-item moves
    tile_rows: int  # rows that one work-item scores; 4 or 8 in the group shape
    batch_bytes: int  # swarm state per batch: within the cache on a CPU, enough to fill a GPU
    stage_products: int  # the least work that pays for the launches between two stages of rows
    launch_products: int  # the most in one launch, so that a display's watchdog stays calm
    whole_search_tiles: int  # up to so many tiles, one work-item can make a whole search

    @property
    def defines(self) -> dict[str, int]:
        return {"GROUP": self.group, "LANES": self.lanes, "TILE_ROWS": self.tile_rows}

    @property
    def task_particles(self) -> int:
        """Particles that one group of the fitness kernel takes."""
        return BLOCK if self.shape == "vector" else 4 * min(self.group, 16)

    def slots(self, particles: int) -> int:
        """`particles`, rounded up to whole blocks and tasks."""
        unit = max(BLOCK, self.task_particles)
        return -(-particles // unit) * unit

    def within(self, group_limit: int) -> "Plan":
        """This plan with the largest power-of-two group that the limit allows."""
        return replace(self, group=min(self.group, 1 << group_limit.bit_length() - 1))


PLANS = {
    "vector": Plan(
        shape="vector",
        group=1,
        lanes=16,
        tile_rows=6,
        batch_bytes=8 << 20,
        stage_products=1 << 23,
        launch_products=1 << 32,
        whole_search_tiles=128,
    ),
    # The default for whatever is not a CPU: within every limit that OpenCL 1.2 promises.
    "group": Plan(
        shape="group",
        group=256,
        lanes=1,
        tile_rows=8,
        batch_bytes=512 << 20,
        stage_products=1 << 29,
        launch_products=1 << 32,
        whole_search_tiles=0,
    ),
}
PLANS["small-group"] = replace(PLANS["group"], group=32)  # the last resort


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
    handle = device.handle
    return PLANS[shape].within(min(handle.max_work_group_size, handle.max_work_item_sizes[0]))
