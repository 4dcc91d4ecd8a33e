import os
import subprocess
import sys

from helpers import ROOT


def with_driver(driver, *words, **environment):
    """Runs Python under tools/with-driver. `timeout` also stops a driver that hangs."""
    return subprocess.run(
        ["timeout", "600", ROOT / "tools" / "with-driver", driver, sys.executable, *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
