from clcentroid.cli.command import DEVICE, Command
from clcentroid.core.parsing import Arguments, Flag

INSTALL = Flag(
    "--install-driver", None, "first download a current PoCL, the driver for CPUs (Linux x86-64)"
)


def run(arguments: Arguments) -> None:
    from clcentroid.opencl.runtime.checks import check
    from clcentroid.opencl.runtime.discovery import inventory
    from clcentroid.opencl.runtime.drivers import install_pocl
    from clcentroid.opencl.runtime.families import FAMILIES, TRAINING_FAMILIES
    from clcentroid.opencl.runtime.selection import choose

    if INSTALL in arguments:
        install_pocl()
    for device in inventory().devices:
        memory = f"{device.handle.global_mem_size / 2**30:.1f} GiB"
        print(f"{device.number}: {device}")
        print(f"   {device.handle.max_compute_units} compute units, {memory}", flush=True)
        for family in FAMILIES if device.has_doubles else TRAINING_FAMILIES:
            result = check(device, family, afresh=True)
            for shape, problem in result.failures.items():
                print(f"   {family} kernels: failed in the {shape} shape: {problem}", flush=True)
            if result.shape:
                note = "" if result.is_exact else "; its results may differ in the last digits"
                print(f"   {family} kernels: passed in the {result.shape} shape{note}", flush=True)
    for problem in inventory().problems:
        print(f"-: {problem}")
    chosen = {family: choose(arguments.get(DEVICE), family).number for family in TRAINING_FAMILIES}
    uses = [f"device {number} for the {family} kernels" for family, number in chosen.items()]
    if len(numbers := set(chosen.values())) == 1:
        uses = [f"device {numbers.pop()}"]
    print(f"Training will use {' and '.join(uses)}.")


COMMAND = Command("devices", "[--device DEVICE] [--install-driver]", "", [DEVICE, INSTALL], run)
