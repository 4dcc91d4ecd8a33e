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

import clcentroid.files  # noqa: F401 - it notes when the package was loaded
from clcentroid.core.migrations import forward_moved_modules

if TYPE_CHECKING:
    from clcentroid.arrays import child_seed as child_seed
    from clcentroid.core.capabilities import Capabilities as Capabilities
    from clcentroid.core.classifier import Classifier as Classifier
    from clcentroid.core.composite import BaseOption as BaseOption
    from clcentroid.core.composite import Composite as Composite
    from clcentroid.core.conformance import check_classifier as check_classifier
    from clcentroid.core.options import Option as Option
    from clcentroid.core.registry import available as available
    from clcentroid.core.registry import create as create
    from clcentroid.core.registry import load_model as load_model
    from clcentroid.core.registry import register as register
    from clcentroid.data.columns.attribute import Attribute as Attribute
    from clcentroid.data.io.loading import load as load
    from clcentroid.data.io.loading import load_example as load_example
    from clcentroid.data.io.saving import save as save
    from clcentroid.data.table.instances import Instances as Instances
    from clcentroid.errors import ClcentroidError as ClcentroidError
    from clcentroid.evaluation.evaluation import Evaluation as Evaluation
    from clcentroid.evaluation.experiments.compare import compare as compare
    from clcentroid.scoring.state import State as State

_NAMES = {
    "arrays": ["child_seed"],
    "core.capabilities": ["Capabilities"],
    "core.classifier": ["Classifier"],
    "core.composite": ["BaseOption", "Composite"],
    "core.conformance": ["check_classifier"],
    "core.options": ["Option"],
    "core.registry": ["available", "create", "load_model", "register"],
    "data.columns.attribute": ["Attribute"],
    "data.io.loading": ["load", "load_example"],
    "data.io.saving": ["save"],
    "data.table.instances": ["Instances"],
    "errors": ["ClcentroidError"],
    "evaluation.evaluation": ["Evaluation"],
    "evaluation.experiments.compare": ["compare"],
    "scoring.state": ["State"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)

forward_moved_modules()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clcentroid' has no attribute {name!r}")
    return getattr(import_module(f"clcentroid.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
