"""Cache folders that can always be written, and whose builds can be trusted.

PoCL aborts the process on a damaged entry of its cache, and an abort leaves one behind. So a check
compiles into an empty folder. Only after a pass do its builds move into PoCL's cache, each with a
list of checksums that later processes compare before they let PoCL load it.
"""

import hashlib
import json
import os
import tempfile
from functools import cache
from pathlib import Path

from clcentroid.errors import ClcentroidError, describe
from clcentroid.files import writing_temporary_files

_CHECKSUMS = "clcentroid-checksums.json"


def writable(folder: Path) -> Path:
    """`folder`, or else one that lasts as long as this process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_temporary_folder().name)
    return folder


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    with writing_temporary_files():
        return tempfile.TemporaryDirectory(prefix="clcentroid-", ignore_cleanup_errors=True)


@cache
def pocl_cache() -> Path:
    """Where PoCL would keep its builds anyway, if it can."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return writable(Path(os.environ.get("POCL_CACHE_DIR") or f"{base}/pocl/kcache").absolute())


def staging_folder() -> tempfile.TemporaryDirectory[str]:
    """For a check to compile into."""
    try:
        return tempfile.TemporaryDirectory(dir=pocl_cache(), ignore_cleanup_errors=True)
    except OSError as error:
        raise ClcentroidError(
            f"cannot write in {pocl_cache()}: {describe(error)}; make room, or set POCL_CACHE_DIR"
        ) from error


def publish_builds(staging: Path) -> list[str]:
    """Move the builds from `staging` into PoCL's cache, and return their folders' names."""
    builds = [file.parent for file in staging.glob("*/*/program.bc")]
    for build in builds:
        target = pocl_cache() / build.relative_to(staging)
        files = [file.relative_to(build) for file in build.rglob("*") if file.is_file()]
        checksums = {str(file): _checksum(build / file) for file in files}
        (build / _CHECKSUMS).write_text(json.dumps(checksums))
        for file in [*files, Path(_CHECKSUMS)]:  # one by one, as other processes may be reading
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            (build / file).replace(target / file)
        for unchecked in {*target.rglob("*.so")} - {target / file for file in files}:
            unchecked.unlink(missing_ok=True)
    return [str(build.relative_to(staging)) for build in builds]


def is_intact(build: str) -> bool:
    folder = pocl_cache() / build
    try:
        checksums = json.loads((folder / _CHECKSUMS).read_bytes())
        return all(_checksum(folder / file) == known for file, known in checksums.items())
    except (OSError, ValueError, AttributeError):
        return False


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
