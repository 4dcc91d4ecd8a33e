"""Digests of the code that a run depends on, so that no edit can leave its stored scores in use."""

import dis
import hashlib
import io
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from clcentroid.core.classifier import Classifier
from clcentroid.files import file_digest, own_digest, source_files

_IMPORT = re.compile(rb"^\s*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)
_WRAPPED = "__func__", "fget", "func", "__wrapped__"  # by descriptors and decorators
_PLAIN = int, float, str, tuple
_COVERED = {"clcentroid", *sys.stdlib_module_names}


def code_digest(model: Classifier) -> str:
    """Of our Python and kernels, and of all other code in the model and its options."""
    facts = own_digest(), sorted(_OtherCode(model).facts)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


class _OtherCode:
    """Packages count by their files. The user's own classes and functions also count as they are in
    memory, because they may be from a notebook, or from a file that has been edited since.
    """

    def __init__(self, model: Classifier) -> None:
        self.facts: set[str] = set()
        self._seen: set[object] = {"__main__", *_COVERED}
        self._add_value(model)

    def _add_value(self, value: object) -> None:
        def visit(part: Any) -> str | None:
            is_code = isinstance(part, type | FunctionType | ModuleType)
            self._add_code(part if is_code else type(part))
            if is_classifier := isinstance(part, Classifier):
                self._add_value(part.options)
            return "" if is_code or is_classifier else None

        class Visitor(pickle.Pickler):  # reaches all that a value holds, such as a pipeline's steps
            persistent_id = staticmethod(visit)

        with suppress(Exception):  # whatever cannot be pickled, such as an open file
            Visitor(io.BytesIO()).dump(value)

    def _add_code(self, code: type | FunctionType | ModuleType) -> None:
        if code in self._seen:
            return
        self._seen.add(code)
        module = code.__name__ if isinstance(code, ModuleType) else str(code.__module__)
        self._add_package(package := module.partition(".")[0])
        if isinstance(code, ModuleType):
            return
        for base in getattr(code, "__bases__", ()):
            self._add_code(base)
        file = None if module == "__main__" else getattr(sys.modules.get(module), "__file__", None)
        # `type(name, bases, members)` credits a subclass of an abstract class to the module abc.
        is_dynamic = module in ("abc", "types") and not hasattr(sys.modules[module], code.__name__)
        if file and _is_installed(Path(file)) and package not in _COVERED:
            self._add_imports(Path(file))
        elif package not in _COVERED or is_dynamic:
            for name, member in self._members(code).items():
                self._add_value([getattr(member, inner, None) for inner in _WRAPPED])
                self._add_value(member)
                # Lists and the like may be a module's working state. Its file shows how they began.
                if not file or isinstance(member, _PLAIN):
                    with suppress(Exception):
                        self.facts.add(f"{code.__qualname__} {name} {value_digest(member)}")

    def _members(self, code: type | FunctionType) -> dict[str, Any]:
        """A class's attributes, or what a function takes from outside itself."""
        if isinstance(code, type):
            return {k: v for k, v in vars(code).items() if k[:2] != "__" or callable(v)}
        members: dict[str, Any] = {"defaults": (code.__defaults__, code.__kwdefaults__)}
        self.facts.add(f"{code.__qualname__} {_bytecode(code)}")
        for part in _nested(code.__code__):
            members |= {k: code.__globals__[k] for k in part.co_names if k in code.__globals__}
            for step in dis.get_instructions(part):
                if step.opname == "IMPORT_NAME":
                    self._add_package(step.argval.partition(".")[0])
        return members | _closure(code)

    def _add_package(self, name: str) -> None:
        if name in self._seen:
            return
        self._seen.add(name)
        with suppress(ImportError, ValueError):
            spec = find_spec(name)
            for root in (spec.submodule_search_locations or [str(spec.origin)]) if spec else []:
                files = source_files(Path(root))
                self.facts.add(repr([name, *map(file_digest, files)]))
                for file in [] if _is_installed(Path(root)) else files:
                    self._add_imports(file)

    def _add_imports(self, file: Path) -> None:
        with suppress(OSError):
            for one, several in _IMPORT.findall(file.read_bytes()):
                for name in re.findall(rb"(?:^|,) *(\w+)", one or several):
                    self._add_package(name.decode())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _bytecode(function: FunctionType) -> str:
    """Without what differs between processes: addresses, and the order within sets."""
    parts = []
    for code in _nested(function.__code__):
        plain = (one for one in code.co_consts if not isinstance(one, CodeType))
        constants = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in plain]
        parts.append((code.co_code, code.co_names, constants))
    return repr(parts)


def value_digest(value: object) -> str:
    """Like `joblib.hash`, but also of lambdas and local classes, which cannot be pickled."""
    from joblib.hashing import NumpyHasher  # late, as `show` loads this module for every model

    class Hasher(NumpyHasher):  # type: ignore[misc]
        def save(self, part: object) -> None:
            if isinstance(part, FunctionType):
                held = *_closure(part).values(), *(part.__defaults__ or ())
                plain = [one for one in held if isinstance(one, _PLAIN)]
                part = part.__module__, part.__qualname__, _bytecode(part), plain
            elif isinstance(part, type) and "<locals>" in part.__qualname__:
                part = repr(part)
            super().save(part)

    return str(Hasher().hash(value))


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not yet bound
            found[name] = cell.cell_contents
    return found


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
