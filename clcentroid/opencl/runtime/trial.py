"""The child process of `checks`: one family's known answer, on one device in one shape."""

import faulthandler
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from clcentroid.errors import describe
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.discovery import inventory
from clcentroid.opencl.runtime.families import WrongAnswerError
from clcentroid.opencl.runtime.plans import plan_for


def trial(number: int, identity: str, shape: str, family: str) -> dict[str, bool]:
    """Raises unless the answer is right. Returns fields of a `CheckResult`."""
    # The parent may number the devices differently, if other code started OpenCL there.
    twins = [device for device in inventory().devices if device.identity == identity]
    device = min(twins, key=lambda twin: abs(twin.number - number))

    def verify(contraction_fuses: bool) -> dict[str, bool]:
        context = Context(device, plan_for(device, shape), contraction_fuses)
        with context.in_use():
            is_exact = import_module(f"clcentroid.opencl.{family}.known_answer").verify(context)
        return {"contraction_fuses": contraction_fuses, "is_exact": is_exact}

    if device.is_pocl and device.kind == "cpu":  # only there is fma() slow
        with suppress(WrongAnswerError):
            if (reply := verify(contraction_fuses=True))["is_exact"]:
                return reply
    return verify(contraction_fuses=False)


def main(seconds: float, **request: Any) -> None:
    faulthandler.dump_traceback_later(10 * seconds, exit=True)  # in case the parent is killed
    try:
        reply: Mapping[str, object] = trial(**request)
    except Exception as error:
        reply = {"problem": describe(error)}
    print("\n" + json.dumps(reply), flush=True)  # a driver may have printed before us


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
