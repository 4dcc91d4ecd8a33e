"""A plugin that does what a bridge must survive."""

import os
import subprocess
import sys
import time
from pathlib import Path

from helpers import Majority

from clcentroid import Option

print("noise on import")


class Unruly(Majority):
    """Misbehaves in training."""

    act = Option("print", "what to do", flag="-misdeed", choices=("print", "raise", "stall"))
    marks = Option("", "a folder in which each stalling process leaves its number")

    def _fit(self, data):
        if self.act == "raise":
            raise RuntimeError("out of luck")
        if self.act == "stall":
            Path(self.marks, str(os.getpid())).touch()
            time.sleep(600)
        print("noise from print")
        os.write(1, b"noise from a driver\n" * 10_000)  # more than a pipe holds
        subprocess.run(["echo", "noise from a child"], check=True)
        assert sys.stdin.read() == ""
        super()._fit(data)


class Clashing(Majority):
    """Has a flag that is free on our command line, but not on Weka's."""

    toggle = Option(False, "a switch")
