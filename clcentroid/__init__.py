"""Readable prototype models for tables, trained in OpenCL.

The names below are the public interface. They load on first use, so `--help` stays instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
