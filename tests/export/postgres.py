"""A PostgreSQL server of the tests' own, which listens only on a socket in a private folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg


def programs():
    """The folder of the server's programs, which Debian keeps off the path; or None."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).resolve().parent for path in found if path), None)


@contextmanager
def connected():
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # the server will not run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)

        def run(program, *words):
            command = [programs() / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **user)

        run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N")
        settings = f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off -c jit=off"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            place = {"host": folder, "hostaddr": "", "port": 5432}
            with psycopg.connect(**place, user="tests", dbname="postgres") as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
