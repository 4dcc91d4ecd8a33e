"""Digests of source files. A version number stays the same while the code changes."""

import hashlib
import os
import time
from functools import cache
from pathlib import Path

from clcentroid.files import bundled_folder
from clcentroid.start import LOADED_AT

_SUFFIXES = (".py", ".cl", ".so", ".pyd")
_LARGEST_READ = 1 << 22  # bytes; a larger file is a compiled library, and is told by its size


def own_digest() -> str:
    """Of this package and its kernels. It is the same in a checkout and once installed."""
    files = {*source_files(Path(__file__).parent), *source_files(bundled_folder("kernels"))}
    facts = sorted(map(file_digest, files))
    if any(LOADED_AT < file.stat().st_mtime <= time.time() for file in files):
        facts.append(str(LOADED_AT))  # this process may still run what was there before
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def source_files(root: Path) -> list[Path]:
    """Those in a folder, or else the file itself."""
    folders = sorted(os.walk(root)) or [(str(root.parent), [], [root.name])]
    named = ((at, name) for at, _, names in folders for name in sorted(names))
    found = (Path(at, name) for at, name in named if name.endswith(_SUFFIXES))
    return list(filter(Path.is_file, found))


def file_digest(file: Path) -> str:
    status = file.stat()
    return _content_digest(file, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@cache
def _content_digest(file: Path, size: int, *times: int) -> str:
    content = file.read_bytes() if size <= _LARGEST_READ else b""
    return f"{file.name} {size} {hashlib.sha256(content).hexdigest()}"
