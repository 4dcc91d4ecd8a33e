"""Sizes of memory: as people write them, how much there is, and what to say when it runs out."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from clcentroid.errors import ClcentroidError

_UNITS = "kmgt"
_SIZE = re.compile(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", re.ASCII | re.IGNORECASE)

STREAMING_ADVICE = (
    "`train cooperative --memory SIZE` (in Python, build_from_file) reads a file in blocks"
)


class NotEnoughMemoryError(ClcentroidError, MemoryError):
    def __init__(self, message: str = "") -> None:
        usual = f"there is not enough memory for this data and these options; {STREAMING_ADVICE}"
        super().__init__(message or usual)


@contextmanager
def reporting_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except NotEnoughMemoryError:
        raise
    except MemoryError as error:
        raise NotEnoughMemoryError from error


def size_in_bytes(size: str | int | float) -> int:
    """Of a number of bytes, or of text such as "1G", "512 MB" or "1.5GiB". Units go by 1,024."""
    if not (found := _SIZE.fullmatch(str(size))):
        raise ClcentroidError(f"memory must be a size such as 1G or 512M, not {size!r}")
    power = _UNITS.index(found[2].lower()) + 1 if found[2] else 0
    return int(float(found[1]) * 1024**power)


def size_text(size: float) -> str:
    """Such as "1.5 GB", in the units of `size_in_bytes`."""
    power = min((max(int(size), 1).bit_length() - 1) // 10, len(_UNITS))
    unit = f"{_UNITS[power - 1].upper()}B" if power else "bytes"
    return f"{round(size / 1024**power, 1):g} {unit}"


@cache
def memory_limit() -> int:
    """The bytes that this process can have at most, by the machine, its container and ulimit."""
    limits = [sys.maxsize, *_container_limits()]
    if sys.platform == "win32":
        import psutil

        limits.append(psutil.virtual_memory().total)
    else:
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def _container_limits(root: Path = Path("/")) -> Iterator[int]:
    """Those of Linux's control groups, in either version. A group's parents limit it too."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller not in ("", "memory"):
                continue
            name = "memory.limit_in_bytes" if controller else "memory.max"
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    yield int((root / "sys/fs/cgroup" / controller / folder / name).read_text())
