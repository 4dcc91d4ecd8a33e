"""Nearest-centroid classifiers trained by particle swarms in OpenCL.

The names below are the public interface. They load on first use, so `--help` stays instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clcentroid.classifiers.base import Classifier as Classifier
    from clcentroid.classifiers.capabilities import Capabilities as Capabilities
    from clcentroid.classifiers.composite import BaseOption as BaseOption
    from clcentroid.classifiers.composite import Composite as Composite
    from clcentroid.classifiers.conformance import check_classifier as check_classifier
    from clcentroid.classifiers.model_file import load_model as load_model
    from clcentroid.classifiers.options import Option as Option
    from clcentroid.classifiers.registry import available as available
    from clcentroid.classifiers.registry import create as create
    from clcentroid.classifiers.registry import register as register
    from clcentroid.classifiers.seeds import child_seed as child_seed
    from clcentroid.classifiers.state import State as State
    from clcentroid.data.attribute import Attribute as Attribute
    from clcentroid.data.instances import Instances as Instances
    from clcentroid.data.loading import load as load
    from clcentroid.data.loading import load_example as load_example
    from clcentroid.data.saving import save as save
    from clcentroid.errors import ClcentroidError as ClcentroidError
    from clcentroid.evaluation.evaluation import Evaluation as Evaluation
    from clcentroid.evaluation.experiments.compare import compare as compare

_MODULES = {
    "Attribute": "data.attribute",
    "BaseOption": "classifiers.composite",
    "Capabilities": "classifiers.capabilities",
    "Classifier": "classifiers.base",
    "ClcentroidError": "errors",
    "Composite": "classifiers.composite",
    "Evaluation": "evaluation.evaluation",
    "Instances": "data.instances",
    "Option": "classifiers.options",
    "State": "classifiers.state",
    "available": "classifiers.registry",
    "check_classifier": "classifiers.conformance",
    "child_seed": "classifiers.seeds",
    "compare": "evaluation.experiments.compare",
    "create": "classifiers.registry",
    "load": "data.loading",
    "load_example": "data.loading",
    "load_model": "classifiers.model_file",
    "register": "classifiers.registry",
    "save": "data.saving",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clcentroid' has no attribute {name!r}")
    return getattr(import_module(f"clcentroid.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
