"""A digest of the code that a run depends on, so that no edit leaves its stored scores in use."""

import dis
import re
import sys
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

from clcentroid.core.classifier import Classifier
from clcentroid.files import file_digest, own_digest, source_files

_IMPORT = re.compile(rb"^\s*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)
_COVERED = {"clcentroid", "joblib", *sys.stdlib_module_names}


def code_digest(model: Classifier) -> str:
    """Of our Python and kernels, and of the model's class and options with all their code."""
    hasher = _Hasher()
    hasher.dump([own_digest(), model])
    return str(hasher.hash(sorted(hasher.packages.items())))[:24]


class _Hasher(NumpyHasher):  # type: ignore[misc]
    """Pickles a value to hash it, and so reaches all that it holds, such as a pipeline's steps.

    Packages count by their files. The user's own classes and functions also count as they are in
    memory, because they may be from a notebook, or from a file that has been edited since.
    """

    def __init__(self) -> None:
        super().__init__("sha256")
        self.packages: dict[str, list[str]] = {}
        self._seen: dict[object, int] = {}

    def save(self, part: Any) -> None:
        if isinstance(part, Classifier):
            part = type(part), part.options
        elif isinstance(part, type | FunctionType):
            part = self._seen.get(part) or self._facts(part)
        elif isinstance(part, ModuleType):
            self._add_package(part := part.__name__)
        elif isinstance(part, CodeType):
            part = part.co_code, part.co_names, part.co_consts
        elif isinstance(part, staticmethod | classmethod | property | cached_property):
            part = [getattr(part, name, None) for name in ("__func__", "fget", "func")]
        elif hasattr(part, "cache_info"):
            part = part.__wrapped__
        try:
            super().save(set(part) if isinstance(part, frozenset) else part)
        except Exception:  # whatever cannot be pickled, such as an open file
            super().save(type(part))

    def _facts(self, code: type | FunctionType) -> list[object]:
        self._seen[code] = len(self._seen) + 1
        self._add_package(name := str(code.__module__))
        facts: list[object] = [name, code.__qualname__, getattr(code, "__bases__", ())]
        file = None if name == "__main__" else getattr(sys.modules.get(name), "__file__", None)
        with suppress(AttributeError, KeyError):  # it was made at run time, and has no name
            if attrgetter(code.__qualname__)(sys.modules[name]) is code:
                if name.partition(".")[0] in _COVERED:
                    return facts
                if file and _is_installed(Path(file)):
                    self._add_imports(Path(file))
                    return facts
        if isinstance(code, type):
            members = {k: own for k, own in vars(code).items() if k[:2] != "__" or callable(own)}
        else:
            facts += code.__code__, code.__defaults__, code.__kwdefaults__
            members = self._used(code, code.__code__)
        # Lists and the like may be a module's working state. Its file shows how they began.
        is_state = {k for k, own in members.items() if file and isinstance(own, list | dict | set)}
        return [*facts, {name: own for name, own in members.items() if name not in is_state}]

    def _used(self, function: FunctionType, code: CodeType) -> dict[str, Any]:
        """What some code of a function takes from outside it. Its imports are added as well."""
        used = {k: function.__globals__[k] for k in code.co_names if k in function.__globals__}
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                self._add_package(step.argval)
            elif isinstance(step.argval, CodeType):
                used |= self._used(function, step.argval)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # it is not yet bound
                used[name] = cell.cell_contents
        return used

    def _add_package(self, module: str) -> None:
        if (name := module.partition(".")[0]) in (*self.packages, "__main__") or name in _COVERED:
            return
        self.packages[name] = []
        with suppress(ImportError, ValueError):
            spec = find_spec(name)
            for root in (spec.submodule_search_locations or [str(spec.origin)]) if spec else []:
                self.packages[name] += map(file_digest, files := source_files(Path(root)))
                for file in [] if _is_installed(Path(root)) else files:
                    self._add_imports(file)

    def _add_imports(self, file: Path) -> None:
        with suppress(OSError):
            for one, several in _IMPORT.findall(file.read_bytes()):
                for name in re.findall(rb"(?:^|,) *(\w+)", one or several):
                    self._add_package(name.decode())


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
