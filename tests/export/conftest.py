import os
from functools import partial

import pytest

pytest.register_assert_rewrite("export.cases", "export.running")


@pytest.fixture(scope="session")
def postgres():
    from export.postgres import connected, programs

    if programs() is None and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    with connected() as connection:
        yield connection


@pytest.fixture(
    params=["c", "onnx", "sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]
)
def run(request):
    """Exports a model to one target after another, and runs it on some rows."""
    from export.running import RUNNERS, run_postgres

    if request.param == "postgres":
        return partial(run_postgres, request.getfixturevalue("postgres"))
    return RUNNERS[request.param]
