"""A whole `single` fit against other implementations of its swarm."""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import ModuleType

import numpy as np

import clcentroid
from clcentroid.opencl.runtime.discovery import Device
from clcentroid.opencl.runtime.selection import choose
from clcentroid.scoring.encoding import Encoder
from tools.benchmark.common import Setup, first_split, print_header, print_row, seconds
from tools.benchmark.speed.swarm_peers import sequential, with_pyswarms

SETS = ["magic", "shuttle", "letter", "skin"]
PARTICLES, ITERATIONS = 500, 100
ROUNDS = 3


def run(setup: Setup) -> None:
    device = choose(setup.device, "pso")
    peers = {"sequential C": (sequential.fit, 1), "pyswarms": (with_pyswarms.fit, 3)}
    if torch := torch_peer(device):
        peers["PyTorch"] = torch.fit, ITERATIONS
    print(f"{device}; seconds, as medians of {ROUNDS} alternating rounds.")
    for name, (_, iterations) in peers.items():
        if iterations < ITERATIONS:
            print(f"{name} is timed for {iterations} of {ITERATIONS} iterations, and scaled.")
    print()
    print_header("Data", "single", *(title for name in peers for title in (name, "lead")))
    for name, data in setup.data_sets(SETS):
        train, _ = first_split(data)
        model = clcentroid.create("single", device=setup.device)
        model.make_copy(iterations=2).build_classifier(train)
        timers = [partial(seconds, partial(model.build_classifier, train))]
        timers += [peer_timer(fit, iterations, train) for fit, iterations in peers.values()]
        rounds = np.array([[timer() for timer in timers] for _ in range(ROUNDS)])
        times, leads = np.median(rounds, axis=0), np.median(rounds / rounds[:, :1], axis=0)
        cells = [(f"{took:.1f}", f"{lead:.0f}") for took, lead in zip(times, leads, strict=True)]
        print_row(name, times[0], *(cell for pair in cells[1:] for cell in pair))


def peer_timer(
    fit: Callable[..., object], iterations: int, train: clcentroid.Instances
) -> Callable[[], float]:
    """The seconds of a whole fit, from those of some iterations on rows that are ready."""
    points = np.ascontiguousarray(Encoder.fit(train).encode(train, np.float32))
    fit(points[:100], train.classes[:100], PARTICLES, 1)

    def timer() -> float:
        took = seconds(lambda: fit(points, train.classes, PARTICLES, iterations))
        time.sleep(0.2)  # BLAS threads spin for a while
        return took * ITERATIONS / iterations

    return timer


def torch_peer(device: Device) -> ModuleType | None:
    """The peer for a GPU, if that is our device and PyTorch has one too."""
    if device.kind != "gpu" or not find_spec("torch"):
        return None
    from tools.benchmark.speed.swarm_peers import with_torch

    return with_torch if with_torch.torch.cuda.is_available() else None
