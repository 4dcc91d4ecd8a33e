from clcentroid.cli.command import DEVICE, Command
from clcentroid.parsing import Arguments


def run(arguments: Arguments) -> None:
    from clcentroid.device.runtime.checks import check
    from clcentroid.device.runtime.discovery import inventory
    from clcentroid.device.runtime.plans import plan_for
    from clcentroid.device.runtime.selection import choose

    for device in inventory().devices:
        handle, plan = device.handle, plan_for(device)
        problem = check(device, plan, afresh=True).problem
        print(f"{device.number}: {device}")
        memory = f"{handle.global_mem_size / 2**30:.1f} GiB"
        print(f"   {handle.max_compute_units} compute units, {memory}, {plan.shape} shape")
        print(
            f"   unusable: {problem}" if problem else "   usable: it gave the known answer",
            flush=True,
        )
    for problem in inventory().problems:
        print(f"-: {problem}")
    print(f"Training will use device {choose(arguments.get(DEVICE)).number}.")


COMMAND = Command("devices", "[--device DEVICE]", "", [DEVICE], run)
