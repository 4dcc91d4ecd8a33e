"""Opening the pickles of earlier releases. tests/compatibility holds such files.

Pickles name modules and hold private fields, which model files and experiment stores do not.
`clcentroid` loads this module first, so it imports little.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

Fields = dict[str, Any]

STATE = "classifier state"  # in a pickle's fields, what `_set_state` is to get

# For each of our modules or folders that is gone, the module that has its classes now.
# The longest name that fits counts.
MOVED = {
    "classifiers": "clcentroid",
    "classifiers.augmented": "clcentroid.models.augmented.sads",
    "classifiers.base": "clcentroid.core.options",
    "classifiers.bayes": "clcentroid.models.baselines.naive_bayes",
    "classifiers.centroid.single": "clcentroid.models.swarm.single",
    "classifiers.centroid.stepwise": "clcentroid.models.swarm.stepwise",
    "classifiers.common.encoding": "clcentroid.scoring.encoding",
    "classifiers.contract": "clcentroid",
    "classifiers.contract.configuration": "clcentroid.core.options",
    "classifiers.contract.options": "clcentroid.core.options",
    "classifiers.contract.thresholds": "clcentroid.scoring.thresholds",
    "classifiers.cooperative": __name__,
    "classifiers.cooperative.cooperative": "clcentroid.models.cooperative.cooperative",
    "classifiers.cooperative.encoding.sparse": "clcentroid.scoring.inputs",
    "classifiers.cooperative.prediction.summary": "clcentroid.models.cooperative.predictor",
    "classifiers.description": "clcentroid.scoring",
    "classifiers.external.wrapped": "clcentroid.core.composite",
    "classifiers.profile": "clcentroid.inspection.novelty",
    "classifiers.profile.profile": "clcentroid.inspection.profile",
    "classifiers.psbml": "clcentroid.models.psbml.psbml",
    "classifiers.segments.segments": "clcentroid.inspection.segments",
    "classifiers.segments.traits": "clcentroid.inspection.traits",
    "classifiers.svm": "clcentroid.models.baselines.svm",
    "classifiers.trees.j48": "clcentroid.models.tree.j48",
    "classifiers.trees.tree": "clcentroid.models.tree.tree",
    "classifiers.unit_cube": "clcentroid.scoring.encoding",
    "classifiers.wrapped": "clcentroid.core.composite",
    "compatibility": __name__,
    "data.attribute": "clcentroid",
    "data.instances": "clcentroid.data.table.instances",
    "data.table.row_keys": "clcentroid.data.table.splits",
    "evaluation.experiments.runs": "clcentroid.evaluation.experiments.comparison",
    "evaluation.numeric_scores": "clcentroid.evaluation.scores",
}
# Classes, and classifiers' fields.
RENAMED = {"Summary": "PrototypeSummary", "UnitCube": "Encoder", "_cube": "_encoder"}


class _MovedModules:
    """The last of Python's module finders, so it is asked only for what no file provides."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not (_home(name) or any(f"clcentroid.{old}".startswith(f"{name}.") for old in MOVED)):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # an ordinary, empty module

    def exec_module(self, module: ModuleType) -> None:
        if home := _home(module.__name__):
            vars(module)["__getattr__"] = partial(_moved_class, home)


def _home(module: str) -> str | None:
    fitting = [old for old in MOVED if f"{module}.".startswith(f"clcentroid.{old}.")]
    return MOVED[max(fitting, key=len)] if fitting else None


def _moved_class(home: str, name: str) -> Any:
    return getattr(import_module(home), RENAMED.get(name, name))


def forward_moved_modules() -> None:
    sys.meta_path.append(_MovedModules())


def new_classifier(name: str, arguments: Fields) -> Any:
    """Today's pickles name this function and nothing else of ours, so it must stay here."""
    return _built_in(name)(**arguments)


@cache
def _built_in(name: str) -> Any:
    from importlib.metadata import distribution

    return distribution("clcentroid").entry_points[name].load()


def upgraded(classifier: type, fields: Fields) -> Fields:
    """A pickled classifier's fields, as today's class wants them."""
    if (
        STATE not in fields
        and fields.get("_header") is not None
        and (run := fields["run"]).jobs == 1
    ):
        fields = fields | {"run": type(run)(**vars(run) | {"jobs": None})}  # which it meant then
    if isinstance(old := fields.get("_predictor"), Predictor):
        return fields | {"_predictor": _predictor(old, fields["_header"])}
    if isinstance(old, LinearPredictor):
        return fields | {STATE: vars(old.state)}
    if STATE in fields or not classifier.__module__.startswith("clcentroid."):
        return fields
    fields = {RENAMED.get(name, name): value for name, value in fields.items()}
    for old_field in _UPGRADES.keys() & fields.keys():
        fields |= _UPGRADES[old_field](fields.pop(old_field), fields)
    return fields


def _cooperative(calibration: tuple[float, ...], old: Fields) -> Fields:
    model = old.pop("_model")
    arrays = {name: getattr(model, name) for name in ("centroids", "classes", "map")}
    arrays |= {name: old.pop(f"_{name}") for name in ("labels", "priors", "cover", "relevance")}
    for index, code in model.coding.codes.items():
        arrays |= {f"{name} {index}": array for name, array in vars(code).items()}
    values = dict(zip(("power", "bend", "temperature"), calibration, strict=True))
    return {STATE: {"values": values | {"history": old.pop("_history")}, "arrays": arrays}}


def _predictor(old: Any, header: Any) -> Any:
    """Release c77c2be pickled a user's subclass of `cooperative` with all its private parts."""
    home = import_module("clcentroid.models.cooperative.predictor")
    scaling = old.scaling and home.Number(*old.scaling)
    errors = old.errors and home.ErrorModel(_sum(old.errors[0]), old.errors[1])
    description = home.description_of(header, _sum(old.model), scaling, old.labels)
    return home.Predictor(description, old.summary, old.mean_parts, errors)


def _sum(old: Any) -> Any:
    from clcentroid import scoring

    inputs = [
        scoring.Curve(one.attribute, one.knots)
        if hasattr(one, "knots")
        else scoring.Lookup(one.attribute, one.slots, one.places, one.edges)
        for one in old.inputs
    ]
    views = [scoring.Closeness(view.prototypes, view.classes, view.gain) for view in old.views]
    return scoring.Sum.of_views(inputs, old.table, views, old.biases, old.sparse)


def _sads(models: list[Any], old: Fields) -> Fields:
    values, arrays = {"conditions": old["_conditions"]}, vars(old.pop("_tree"))
    children = {str(number): model for number, model in enumerate(models)}
    return {STATE: {"values": values, "arrays": arrays, "children": children}}


def _wrapped(seen: dict[int, Any], old: Fields) -> Fields:
    import numpy as np

    pairs = [(i, label) for i in old["_header"].predictors for label in seen.get(i, [-1])]
    attributes, labels = np.array(pairs, np.int32).reshape(-1, 2).T
    encoder = import_module("clcentroid.classifiers.unit_cube").UnitCube
    return {"_encoder": encoder(attributes, labels, old.pop("_fillers"), None, scaled=False)}


# By a field that only release 2a4a8bf's trained model has. A state given here is of version 1.
_UPGRADES: dict[str, Callable[[Any, Fields], Fields]] = {
    "_calibration": _cooperative,
    "_experts": _sads,
    "_seen": _wrapped,
}

# Placeholders for the parts of `cooperative`, which the functions above only take apart.
Model = Coding = NumberCode = LabelCode = Curve = Lookup = View = Scoring = SimpleNamespace


class Predictor(SimpleNamespace): ...


class LinearPredictor(SimpleNamespace): ...


class Calibration(tuple[float, ...]):
    def __new__(cls, *values: float) -> "Calibration":
        return super().__new__(cls, values)


Stage = Scaling = ErrorModel = Calibration
