"""Optional dependencies, and what to tell a user who lacks one."""

from collections.abc import Iterator
from contextlib import contextmanager

from clcentroid.errors import ClcentroidError, describe


class MissingExtraError(ClcentroidError, ImportError):
    """Also an ImportError, which is what code that probes for a module expects."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the imports of what an extra installs. `purpose` is such as "plotting"."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the extra {extra} ({describe(error)}); "
            f'in your clone of clcentroid, run: pip install ".[{extra}]"'
        ) from error
