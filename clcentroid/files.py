"""Our own files and their digests, and writing files so that a failure costs no old content."""

import hashlib
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from clcentroid.errors import ClcentroidError, describe

PathLike = str | os.PathLike[str]
PARQUET_MAGIC = b"PAR1"
TEMPORARY_ADVICE = "set TMPDIR to a folder with more room"

_LOADED_AT = time.time()  # files that are newer may differ from the running code
_SUFFIXES = (".py", ".cl", ".so", ".pyd")
_LARGEST_READ = 1 << 22  # bytes; a larger file is a compiled library, and is told by its size

_partial_files: dict[Path, BinaryIO] = {}


def bundled_folder(name: str) -> Path:
    """`kernels` or `arff_data`: inside the package once installed, but beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def cache_folder() -> Path:
    return Path(os.environ.get("CLCENTROID_CACHE_DIR") or platformdirs.user_cache_dir("clcentroid"))


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only if the block ends without an exception."""
    try:
        if _is_stream(path):
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))  # write through a link rather than replace it
        partial = _partial_name(target)
        try:
            with partial.open("xb") as stream:
                _partial_files[partial] = stream
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
            _partial_files.pop(partial, None)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: PathLike, error: OSError) -> ClcentroidError:
    is_held = sys.platform == "win32" and isinstance(error, PermissionError) and Path(path).exists()
    advice = "; close it, if another program has it open" if is_held else ""
    return ClcentroidError(f"cannot write {path}: {describe(error)}{advice}")


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """So that a full temporary disk is blamed neither on the input nor on the output."""
    try:
        yield
    except OSError as error:
        place = f" in {tempfile.tempdir}" if tempfile.tempdir else ""  # unless none was usable
        raise ClcentroidError(
            f"cannot write a temporary file{place}: {describe(error)}; {TEMPORARY_ADVICE}"
        ) from error


class TemporaryFile(tempfile.SpooledTemporaryFile[bytes]):
    """It reports its own failures. It has no name, so even a kill leaves nothing behind."""

    def __init__(self, bytes_in_memory: int = 1) -> None:
        super().__init__(bytes_in_memory, prefix="clcentroid-")

    def write(self, data: Any) -> int:
        with writing_temporary_files():
            size = super().write(data)
            self.flush()
        return size

    def close(self) -> None:
        with suppress(OSError):  # it tries again to write what a full disk has refused
            super().close()

    def __exit__(self, *_: object) -> None:
        self.close()


def remove_partial_files() -> None:
    """For a process that must end in the middle of an `atomic_write`."""
    for partial, stream in list(_partial_files.items()):
        if sys.platform == "win32":  # it removes no file that is open
            stream.close()
        partial.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any long work, outputs that cannot be written or would replace an input."""
    sources, targets = list(inputs), set()
    for path in (path for path in outputs if path is not None):
        _check_writable(path, sources)
        if os.path.realpath(path) in targets and not _is_stream(path):
            raise ClcentroidError(f"two outputs would both be written to {path}")
        targets.add(os.path.realpath(path))


def _check_writable(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    if _is_stream(path):
        return
    target = Path(os.path.realpath(path))
    try:
        if target.is_dir():
            raise ClcentroidError(f"cannot write {path}: it is a folder")
        if target.exists():
            sources = ("/dev/stdin" if source == "-" else source for source in inputs)
            if any(s and os.access(s, os.F_OK) and target.samefile(s) for s in sources):
                raise ClcentroidError(f"will not write over the input file {path}")
            if any(source and _is_part_of(target, Path(source)) for source in inputs):
                raise ClcentroidError(f"will not write over {path}, a part of the input folder")
            if not os.access(target, os.W_OK):
                raise ClcentroidError(f"cannot write {path}: it is read-only")
            target.open("ab").close()  # Excel, for one, keeps others from the files that it shows
        trial = _partial_name(target)
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


def _is_part_of(file: Path, folder: Path) -> bool:
    if not file.is_relative_to(os.path.realpath(folder)):
        return False
    with file.open("rb") as stream:
        return stream.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _is_stream(path: PathLike) -> bool:
    """Devices and pipes, such as /dev/null, must be written to and never replaced."""
    return os.access(path, os.F_OK) and not (Path(path).is_file() or Path(path).is_dir())


def _partial_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")


def own_digest() -> str:
    """Of this package and its kernels. It is the same in a checkout and once installed."""
    files = {*source_files(Path(__file__).parent), *source_files(bundled_folder("kernels"))}
    facts = sorted(map(file_digest, files))
    if any(_LOADED_AT < file.stat().st_mtime <= time.time() for file in files):
        facts.append(str(_LOADED_AT))  # this process may still run what was there before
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
