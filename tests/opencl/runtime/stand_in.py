"""A check's child process, with a driver that has the faults in the variable FAULTS.

That maps "device number:shape" to abort, hang, wrong, inexact or killed. Each start is logged to
the file `trials`. A trial with no fault passes at once, unless FAULTS has the key "real".
"""

import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

request = json.loads(sys.argv[1])
faults = json.loads(os.environ["FAULTS"])
trial = f"{request['number']}:{request['shape']}"
fault = faults.get(trial)
with Path("trials").open("a") as log:
    print(trial, request["family"], file=log)


def spoiled(numbers):
    if fault == "wrong":
        return numbers[::-1]
    return numbers * (1 + 2**-23) if numbers.dtype.kind == "f" else numbers


if fault == "abort":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print("LLVM ERROR: out of cheese", file=sys.stderr, flush=True)
    os.abort()
elif fault == "hang":
    time.sleep(3600)
elif fault == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
elif fault == "wrong" or "real" in faults:
    from clcentroid.opencl.runtime import trial
    from clcentroid.opencl.runtime.context import Context

    if fault:
        os.environ["POCL_CACHE_DIR"] = os.environ["WARM_POCL_CACHE"]
        download = Context.download
        Context.download = lambda *arguments: spoiled(download(*arguments))
    trial.main(**request)
else:
    print(json.dumps({"contraction_fuses": False, "is_exact": fault != "inexact"}))
