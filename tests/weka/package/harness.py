"""Driving real Weka, with the package of tools/weka installed."""

import os
import re
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from helpers import ROOT

from tools.weka.classes import JAVA_PACKAGE, java_name

PATIENCE_SECONDS = 90  # after which Weka counts as hanging

TINY = "-particles 20 -iterations 10"
QUICK = {
    "cooperative": "-effort fast -max-centroids 4 -epochs 2 -objective macro-f1 -seed 3",
    "single": f"{TINY} -topology global -velocity-min -0.5 -seed -7",
    "stepwise": f"{TINY} -overstep 2",
    "sads": f"-S -C 0.1 -cross-fit 2 -W single -- {TINY}",
    "mads": f"-min-subset 90 -no-collapse -W single -- {TINY}",
    "psbml": "-grid 2 -epochs 2 -neighborhood L5 -W sads -- -U -W naive-bayes -- -D",
}


def weka_class(name):
    return f"{JAVA_PACKAGE}.{java_name(name)}"


def our_flags(options):
    return re.sub(r"(?<!\S)-(?=[a-z]{2})", "--", options).split()


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Weka:
    """One JVM with the package installed. Calling it runs a main class, and returns its output."""

    def __init__(self, command, environment, log):
        self._log, self._mark = log, uuid.uuid4().hex
        with log.open("w") as errors:
            self.java = subprocess.Popen(
                [*command, "Runner"],
                env=environment | {"STARTED_BY_TEST": self._mark},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            )
        self._reader = ThreadPoolExecutor(1)

    def __call__(self, *words):
        self._log_start = self._log.stat().st_size
        print(*words, sep="\t", file=self.java.stdin, flush=True)
        return self._reader.submit(self._read).result(PATIENCE_SECONDS)

    def run(self, name, options, *general):
        return self("weka.Run", "-no-scan", weka_class(name), *general, *options.split())

    def probe(self, *words):
        return self("Probe", *words).strip()

    def create(self, name, options=""):
        assert self.probe("create", weka_class(name), *options.split()) == ""

    @property
    def errors(self):
        """The error output since the last call began."""
        return self._log.read_bytes()[self._log_start :].decode()

    def descendants(self):
        """By an inherited variable, which finds orphans too."""
        found = set()
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if self._mark.encode() in environment.read_bytes():
                    found.add(int(environment.parent.name))
        return found - {self.java.pid}

    def bridges(self):
        return [
            pid
            for pid in self.descendants()
            if b"weka_bridge" in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]

    def close(self):
        self.java.kill()
        for pid in self.descendants():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._reader.shutdown()
        with suppress(BrokenPipeError):
            self.java.__exit__(None, None, None)

    def _read(self):
        text = ""
        while not text.endswith("\0\n"):
            line = self.java.stdout.readline()
            assert line, f"Weka has stopped: {self.errors}"
            text += line
        return text.removesuffix("\0\n")


def build(environment, *words):
    command = [sys.executable, "-m", "tools.weka", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
