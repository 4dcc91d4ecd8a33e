"""Opening what release 2a4a8bf pickled or installed. tests/compatibility holds such files.

Its pickles and entry points name modules, some of which have moved. Model files and experiment
stores name none. This module imports nothing of ours, as `clcentroid` loads it first.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# For a module that is gone, the one that has its names now.
MOVED = {
    "clcentroid.classifiers.base": "clcentroid.classifiers.contract.base",
    "clcentroid.classifiers.capabilities": "clcentroid",
    "clcentroid.classifiers.composite": "clcentroid",
    "clcentroid.classifiers.options": "clcentroid",
    "clcentroid.classifiers.registry": "clcentroid",
    "clcentroid.classifiers.seeds": "clcentroid",
    "clcentroid.classifiers.state": "clcentroid",
    "clcentroid.classifiers.svm": "clcentroid.classifiers.external.svm",
    "clcentroid.classifiers.unit_cube": "clcentroid.classifiers.common.unit_cube",
    "clcentroid.classifiers.wrapped": "clcentroid.classifiers.external.wrapped",
    "clcentroid.data.attribute": "clcentroid",
    "clcentroid.data.instances": "clcentroid.data.table.instances",
}


class _MovedModules:
    """The last of Python's module finders, so it is asked only for what no file provides."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # an ordinary, empty module

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(getattr, import_module(MOVED[module.__name__]))


def forward_moved_modules() -> None:
    sys.meta_path.append(_MovedModules())
