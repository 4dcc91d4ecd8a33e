import os
import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

import clcentroid
from clcentroid.cli.main import main
from clcentroid.core import catalogue
from clcentroid.files import cache_folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *causes):
        """A user's mistake: status 2, and one last line that names the causes."""
        assert self.status == 2, self
        assert "Traceback" not in self.err
        assert len(self.err.splitlines()) <= 2, self.err
        for cause in causes:
            assert cause in self.err.splitlines()[-1]


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    os.environ["CLCENTROID_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalogue, "registered", {})
    (cache_folder() / "experiments.sqlite").unlink(missing_ok=True)  # an earlier test's runs


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process."""

    def run(*words):
        capsys.readouterr()
        status = main(list(map(str, words)))
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def process():
    """Runs a command line in a process of its own, with more environment variables."""

    def run(*words, **environment):
        command = [sys.executable, "-m", "clcentroid", *map(str, words)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def iris():
    return clcentroid.load_example("iris")


@pytest.fixture(scope="session")
def penguins():
    return clcentroid.load_example("penguins")
