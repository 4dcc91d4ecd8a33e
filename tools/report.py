"""Check and benchmark every OpenCL device of this machine, and print a report to send in."""

import argparse
import platform
from functools import partial
from importlib.metadata import version

import clcentroid
from clcentroid import ClcentroidError
from clcentroid.opencl.runtime.checks import check
from clcentroid.opencl.runtime.discovery import Device, inventory
from clcentroid.opencl.runtime.drivers import driver_advice
from clcentroid.opencl.runtime.families import FAMILIES, TRAINING_FAMILIES
from clcentroid.opencl.runtime.selection import open_device, roundings
from tools import profiling
from tools.benchmark.common import Setup, accuracy, print_header, print_row, seconds, splits
from tools.benchmark.speed import kernel
from tools.fingerprints import fingerprints

_LIMITS = """max_compute_units max_clock_frequency max_work_group_size local_mem_size
    max_mem_alloc_size global_mem_size opencl_c_version"""


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.report", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check, but do not benchmark")
    quick = parser.parse_args().quick

    print("# clcentroid device report\n")
    print(f"{platform.platform()}, Python {platform.python_version()}", end=", ")
    print(", ".join(f"{name} {version(name)}" for name in ("clcentroid", "pyopencl", "numpy")))
    found, models, faults = inventory(), [], []
    for device in found.devices:
        print(f"\n## {device.number}: {device}\n\n- driver: {device.driver}")
        for name in _LIMITS.split():
            print(f"- {name}: {getattr(device.handle, name)}")
        try:
            digests = _check(device)
            if not roundings(device.number):  # only exact devices promise the same models
                models.append(digests)
            if not quick:
                _benchmark(device)
        except ClcentroidError as error:
            if device.is_superseded:
                print(f"- replaced by the downloaded driver, as {error}")
            else:
                faults.append(f"device {device.number}: {error}")
    if not found.devices:
        faults.append(f"there is no device: {driver_advice()}")
    if any(digests != models[0] for digests in models):
        faults.append("the devices train different models")
    print("\n## Verdict\n")
    for line in [*found.problems, *(faults or ["every device passes"])]:
        print(f"- {line}")
    return bool(faults)


def _check(device: Device) -> dict[str, str]:
    needs = {}
    for family in FAMILIES if device.has_doubles else TRAINING_FAMILIES:
        result = check(device, family, afresh=True)
        if not result.shape:
            raise ClcentroidError(result.problem)
        context = open_device(device.number, family)
        needs |= profiling.needs(context, family)
        print(f"- {family} kernels: {result}, {context.plan}")
    digests = fingerprints(device.number)
    print(f"- model digests: {digests}\n")
    print_header("Kernel", "largest group", "local bytes", "private bytes")
    for name, figures in needs.items():
        print_row(name, *figures)
    return digests


def _benchmark(device: Device) -> None:
    print()
    kernel.run(Setup(None, [], str(device.number), 1))
    _, train, test = next(splits(clcentroid.load_example("wdbc"), 1))
    print()
    print_header("Fit on wdbc", "accuracy", "seconds", "in kernels", "slowest kernel")
    for name, family in {"single": "pso", "stepwise": "pso", "cooperative": "gradient"}.items():
        model = clcentroid.create(name, device=device.number).build_classifier(train)
        with profiling.timing(open_device(device.number, family)) as spent:
            took = seconds(partial(model.build_classifier, train))
        slowest = max(spent, key=spent.__getitem__)
        print_row(name, accuracy(model, test), took, f"{sum(spent.values()) / took:.0%}", slowest)


if __name__ == "__main__":
    raise SystemExit(main())
