"""Readable prototype models for tables, trained in OpenCL.

The names below are the public interface. They load on first use, so `--help` stays instant.
"""

# ruff: noqa: E402
import _signal  # type: ignore[import-not-found]  # `signal` itself takes milliseconds to load
import os
import sys


def _end_at_once(number: int, frame: object) -> None:
    """Ctrl-C before and after a command's work, when there is nothing to tidy up."""
    os.write(2, b"clcentroid: interrupted\n")
    os._exit(128 + number)


# This comes first, and is only for our command: a program that imports us keeps its own Ctrl-C.
_program = "".join(sys.orig_argv[-len(sys.argv) :][:1]).rpartition(os.sep)[2]
if (
    _program.removeprefix("-m").removesuffix(".exe") == "clcentroid"
    and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
):
    _signal.signal(_signal.SIGINT, _end_at_once)

from importlib import import_module
from typing import TYPE_CHECKING, Any

import clcentroid.start  # noqa: F401
from clcentroid.compatibility import forward_moved_modules

if TYPE_CHECKING:
    from clcentroid.classifiers.common.seeds import child_seed as child_seed
    from clcentroid.classifiers.composite import BaseOption as BaseOption
    from clcentroid.classifiers.composite import Composite as Composite
    from clcentroid.classifiers.contract.base import Classifier as Classifier
    from clcentroid.classifiers.contract.capabilities import Capabilities as Capabilities
    from clcentroid.classifiers.contract.conformance import check_classifier as check_classifier
    from clcentroid.classifiers.contract.loading import load_model as load_model
    from clcentroid.classifiers.contract.options import Option as Option
    from clcentroid.classifiers.contract.registry import available as available
    from clcentroid.classifiers.contract.registry import create as create
    from clcentroid.classifiers.contract.registry import register as register
    from clcentroid.classifiers.persistence.state import State as State
    from clcentroid.data.columns.attribute import Attribute as Attribute
    from clcentroid.data.formats.loading import load as load
    from clcentroid.data.formats.loading import load_example as load_example
    from clcentroid.data.formats.saving import save as save
    from clcentroid.data.table.instances import Instances as Instances
    from clcentroid.errors import ClcentroidError as ClcentroidError
    from clcentroid.evaluation.evaluation import Evaluation as Evaluation
    from clcentroid.evaluation.experiments.compare import compare as compare

_MODULES = {
    "Attribute": "data.columns.attribute",
    "BaseOption": "classifiers.composite",
    "Capabilities": "classifiers.contract.capabilities",
    "Classifier": "classifiers.contract.base",
    "ClcentroidError": "errors",
    "Composite": "classifiers.composite",
    "Evaluation": "evaluation.evaluation",
    "Instances": "data.table.instances",
    "Option": "classifiers.contract.options",
    "State": "classifiers.persistence.state",
    "available": "classifiers.contract.registry",
    "check_classifier": "classifiers.contract.conformance",
    "child_seed": "classifiers.common.seeds",
    "compare": "evaluation.experiments.compare",
    "create": "classifiers.contract.registry",
    "load": "data.formats.loading",
    "load_example": "data.formats.loading",
    "load_model": "classifiers.contract.loading",
    "register": "classifiers.contract.registry",
    "save": "data.formats.saving",
}
__all__ = list(_MODULES)

forward_moved_modules()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clcentroid' has no attribute {name!r}")
    return getattr(import_module(f"clcentroid.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
