"""The commands about what is installed: `list`, `check` and `devices`."""

from functools import partial

from clcentroid.cli.command import DEVICE, chosen_classifier, classifier_help, command
from clcentroid.core import catalogue, registry
from clcentroid.core.flags import Arguments, Flag
from clcentroid.core.training import capabilities_of
from clcentroid.errors import ClcentroidError

INSTALL = Flag("--install-driver", None, "first download PoCL, the driver for CPUs")
TUNE = Flag("--tune", None, "time the swarms' kernels with other tiles, and keep the fastest")


@command("[NAME]", "stepwise", [], most_names=1)
def list_command(arguments: Arguments) -> None:
    if arguments.names:
        name = arguments.names[0].lower()
        data = "iris" if registry.classifier_class(name).capabilities.nominal_class else "diabetes"
        print(f"{classifier_help(name)}\n\nexample: clcentroid evaluate {name} -t {data}.arff")
        return
    names = registry.available()
    for name in names:
        package = catalogue.provider(name)
        origin = f" [{package}]" if package not in (None, "clcentroid") else ""
        classifier = registry.classifier_class(name)
        kinds = capabilities_of(classifier).class_kinds
        note = "" if kinds == "nominal" else f" For a {kinds} class."
        print(f"{name:{max(map(len, names))}}  {classifier.summary()}{note}{origin}")


@command("NAME [options]", "{name}", [DEVICE], takes_classifier=True)
def check_command(arguments: Arguments) -> None:
    from clcentroid.core.conformance import findings

    model = chosen_classifier(arguments).make_copy(progress=False)
    failures = 0
    for check, problem in findings(model):
        print(f"FAILED  {check}: {problem}" if problem else f"ok      {check}", flush=True)
        failures += bool(problem)
    if failures:
        raise ClcentroidError(f"{model.name} fails {failures} checks")


@command("[--device DEVICE] [--install-driver] [--tune]", "", [DEVICE, INSTALL, TUNE])
def devices_command(arguments: Arguments) -> None:
    from clcentroid.opencl.runtime.checks import check
    from clcentroid.opencl.runtime.discovery import inventory
    from clcentroid.opencl.runtime.drivers import install_pocl
    from clcentroid.opencl.runtime.families import FAMILIES, TRAINING_FAMILIES
    from clcentroid.opencl.runtime.selection import choose

    if INSTALL in arguments:
        install_pocl()
    if TUNE in arguments:
        from clcentroid.opencl.pso.tuning import tune

        tune(choose(arguments.get(DEVICE), "pso"), partial(print, flush=True))
        return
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
