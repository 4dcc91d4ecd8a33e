"""The base class of all classifiers. It adds predicting, showing and saving to `Trainable`."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from numbers import Real
from typing import Any, ClassVar, SupportsIndex, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.arrays import Floats, Ints
from clcentroid.core import catalogue, migrations, model_file
from clcentroid.core.capabilities import check_values, parts_to_predict
from clcentroid.core.options import bases
from clcentroid.core.protocols import relevance_of, segments_of, shapes_of, training_profile
from clcentroid.core.training import Trainable
from clcentroid.core.training import capabilities_of as capabilities_of
from clcentroid.data.columns.attribute import MISSING_CODE, require_type
from clcentroid.data.table.instances import Instance, Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.matching import one_row, rows_to_predict, table_for
from clcentroid.data.table.words import input_header
from clcentroid.defaults import none_means_default
from clcentroid.display import html_lines, html_paragraph, shortened
from clcentroid.errors import ClcentroidError
from clcentroid.files import PathLike, atomic_write
from clcentroid.inspection.drift import notice_shifts
from clcentroid.inspection.text import model_html
from clcentroid.inspection.wording import counted
from clcentroid.memory import reporting_lack_of_memory
from clcentroid.scoring import Description
from clcentroid.scoring.one_row import remembered
from clcentroid.scoring.state import State
from clcentroid.scoring.thresholds import GivenThreshold, threshold_for
from clcentroid.threads import limited

Row = Instance | ArrayLike | Mapping[str, Any]
Answer = TypeVar("Answer")
Method = TypeVar("Method", bound=Callable[..., Any])

_CHECKSUM, _ESTIMATOR = "training checksum", "estimator"


def snapshot(original: Answer) -> Answer:
    """A shallow copy, made in one step that no other thread can interrupt."""
    twin = object.__new__(type(original))
    twin.__dict__ = vars(original).copy()
    return twin


def on_snapshot(method: Method) -> Method:
    """Training and updates replace all of a model's fields at once, perhaps in another thread.
    Such a method sees them as they were when it was called.
    """

    @wraps(method)
    def wrapper(model: Any, *arguments: Any, **keywords: Any) -> Any:
        # Other plugins may write to themselves as they predict.
        if type(model).__module__.startswith("clcentroid.") or hasattr(model, "update"):
            model = snapshot(model)
        return method(model, *arguments, **keywords)

    return cast(Method, wrapper)


class Classifier(Trainable):
    """A subclass declares `capabilities` and its options, and implements `_fit` and one or both
    of `_distributions` and `_classify`. With `_get_state` and `_set_state` it can be saved.
    For a numeric class it implements `_predict_numbers`, and optionally `_intervals`.

    Those methods get checked data with the attributes of `header`, all numeric or nominal.
    """

    state_version: ClassVar[int] = 1  # the newest State.version that it can read

    # What an estimator saved with it. `labels` has the numbers or truth values behind the classes.
    _estimator_notes: Mapping[str, Any] = {}

    # Predicting

    @on_snapshot
    def predict(self, data: Instances, threshold: GivenThreshold | None = None) -> NDArray[Any]:
        """Each row's label or number; None or NaN where the classifier gives no answer.

        With a `threshold` of 0.3, the second of two classes is predicted wherever its probability
        is at least that. {"yes": 0.3} names the class.
        """
        if threshold is not None:
            rule = threshold_for(self.header, threshold)
            answers = rule.decide(self.distributions_for_instances(data))
        else:
            answers = self.classify_instances(data)
        if (target := self.header.class_attribute).is_numeric:
            return answers
        return np.array([*map(self._typed, target.values), None], object).take(answers)

    def _typed(self, label: Any) -> Any:
        return self._estimator_notes.get("labels", {}).get(label, label)

    @reporting_lack_of_memory()
    @on_snapshot
    def classify_instances(self, data: Instances) -> NDArray[Any]:
        """The index of each row's label, -1 for no answer; for a numeric class, the number."""
        if self.header.class_attribute.is_numeric:
            return np.asarray(self._for_rows(self._predict_numbers, data), np.float64)
        return self._for_rows(self._classify, data)

    @reporting_lack_of_memory()
    @on_snapshot
    def distributions_for_instances(self, data: Instances) -> Floats:
        """Rows × classes, in the order of the training data's labels.

        For a numeric class, as in Weka, one column that holds the predicted number.
        """
        if self.header.class_attribute.is_numeric:
            return self.classify_instances(data)[:, None]
        return self._for_rows(self._distributions, data)

    @none_means_default
    @on_snapshot
    def predict_interval(self, data: Instances, coverage: float = 0.9) -> Floats:
        """Rows × 2: bounds that should hold the actual number in the share `coverage` of rows."""
        check_intervals(self, coverage)
        bounds = self._for_rows(lambda part: self._intervals(part, float(coverage)), data)
        return np.asarray(bounds, np.float64)

    @on_snapshot
    def explain(self, data: Instances) -> Instances:
        """For each row, what decided its class. Centroid models name the prototypes."""
        return self._for_rows(self._explain, data, concatenate)

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """What `predict` gives for one row of values by name, but quickly and from any thread."""
        quick = remembered(self, row)
        if quick and (answer := quick.answer(row)) is not None:
            if (target := quick.target).is_numeric:
                return answer
            return self._typed(target.value(answer)) if answer >= 0 else None
        return self.predict(one_row(row)).item()

    def classify_instance(self, instance: Row) -> Any:
        """An int for a nominal class, and a float for a numeric one."""
        quick = remembered(self, instance)
        if quick and (answer := quick.answer(instance)) is not None:
            return answer
        answer = self.classify_instances(one_row(instance))[0]
        return float(answer) if self.header.class_attribute.is_numeric else int(answer)

    def distribution_for_instance(self, instance: Row) -> Floats:
        quick = remembered(self, instance)
        if quick and (shares := quick.distribution(instance)) is not None:
            return shares
        return np.asarray(self.distributions_for_instances(one_row(instance))[0])

    def _for_rows(
        self, method: Callable[[Instances], Answer], data: Instances, join: Any = np.concatenate
    ) -> Answer:
        data = table_for(data, self.header, with_class=False)  # a stream can be read only once
        matched = self._matched(data)
        with limited(self.run.jobs):
            answers = list(map(method, parts_to_predict(matched, self.capabilities)))
        notice_shifts(training_profile(self), data, matched, self)
        return answers[0] if len(answers) == 1 else cast(Answer, join(answers))

    def _matched(self, data: Instances) -> Instances:
        """The data as the model knows it, with the class hidden."""
        matched = rows_to_predict(data, self.header)
        check_values(matched, self.capabilities, self.name)
        self._check_rows(matched)
        return matched

    # Looking at a model

    def measures(self) -> dict[str, float]:
        """Figures about the trained model, such as its size."""
        self._require_trained()
        return self._measures()

    @property
    def graph(self) -> str:
        """The model in Graphviz's dot language, for classifiers that implement `_graph`."""
        self.check_drawable()
        self._require_trained()
        return self._graph()

    def check_drawable(self) -> None:
        if type(self)._graph is Classifier._graph:
            raise ClcentroidError(f"{self.name} cannot be drawn as a graph")

    @on_snapshot
    def __str__(self) -> str:
        return f"{self.name}: not trained yet" if self._header is None else self._describe()

    @on_snapshot
    def _repr_html_(self) -> str:
        """For notebooks."""
        if self._header is None:
            return html_paragraph(f"{self!r}: not trained yet")
        target = shortened(self._header.class_attribute.name)
        inputs = counted(len(input_header(self._header).predictors), "attribute")
        html = html_paragraph(f"{self!r} predicts {target} from {inputs}.")
        if (segments := segments_of(self)) is None:
            return html + html_lines(str(self))
        return html + model_html(segments, relevance_of(self), shapes_of(self))

    # Keeping it

    @on_snapshot
    def save(self, path: PathLike) -> None:
        content = model_bytes(self)
        with atomic_write(path) as stream:
            stream.write(content)

    @on_snapshot
    def export(
        self,
        path: PathLike,
        format: str | None = None,
        *,
        threshold: GivenThreshold | None = None,
        dialect: str | None = None,
        table: str | None = None,
        prefix: str | None = None,
    ) -> None:
        """Write the model as "onnx", "sql" or "c"; by default as the path's ending says.

        `dialect` and `table` are for SQL, and `prefix` starts the functions' names in C.
        """
        from clcentroid.export.writing import export  # predicting need not load the exporters

        export(self, path, format, threshold, dialect=dialect, table=table, prefix=prefix)

    @on_snapshot
    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A built-in is pickled as its name, options and state, which outlast changes of code."""
        name = catalogue.installed_name(type(self))
        if catalogue.provider(name) != "clcentroid":
            return super().__reduce_ex__(protocol)
        # What a user has attached to the model goes along.
        fields = {k: v for k, v in vars(self).items() if not (k[0] == "_" or k in dir(type(self)))}
        arguments = vars(fields.pop("run")) | self.options
        fields["_registered_as"] = self._registered_as
        if self._header is not None:
            state = _whole_state(self)
            fields[migrations.STATE] = vars(state) | {
                "values": json.loads(json.dumps(state.values)),  # without our named tuples
                "header": model_file.header_to_json(self._header),
            }
        return migrations.new_classifier, (name, arguments), fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(migrations.upgraded(type(self), fields))
        if state := vars(self).pop(migrations.STATE, None):
            if state.get("version", 1) > self.state_version:
                raise ClcentroidError(f"a newer {self.name} pickled this; upgrade clcentroid")
            header = state.pop("header", None)
            header = model_file.header_from_json(header) if header else self.header
            self._restore(header, State(**state))

    def _restore(self, header: Instances, state: State) -> None:
        values = dict(state.values)
        self._header, self._checksum = header, values.pop(_CHECKSUM, None)
        if notes := values.pop(_ESTIMATOR, None):
            self._estimator_notes = notes | {"labels": dict(notes["labels"])}
        self._set_state(replace(state, values=values))

    # For subclasses

    def _distributions(self, data: Instances) -> Floats:
        if type(self)._classify is Classifier._classify:
            raise NotImplementedError(f"{self.name} must implement _distributions or _classify")
        return np.where(np.equal.outer(self._classify(data), range(data.num_classes)), 1.0, 0.0)

    def _classify(self, data: Instances) -> Ints:
        return top_classes(self._distributions(data))

    def _intervals(self, data: Instances, coverage: float) -> Floats:
        """Rows × 2, the lower bound first. `coverage` is above 0 and below 1."""
        raise NotImplementedError

    def _measures(self) -> dict[str, float]:
        return {}

    def _describe(self) -> str:
        return f"{self.name}: a trained model"

    def _explain(self, data: Instances) -> Instances:
        raise ClcentroidError(f"{self.name} cannot explain single predictions")

    def _graph(self) -> str:
        raise NotImplementedError

    def _get_state(self) -> State:
        raise NotImplementedError

    def _set_state(self, state: State) -> None:
        raise NotImplementedError

    def _scoring_model(self) -> Description | None:
        """What a built-in predicts by, even where it cannot be exported."""
        return None


def gives_intervals(classifier: type[Classifier]) -> bool:
    return classifier._intervals is not Classifier._intervals


def check_intervals(model: Classifier, coverage: float) -> None:
    """Refuse, before any data is read, intervals that the model cannot give."""
    require_type(model.header.class_attribute, "numeric", "a prediction interval")
    if not gives_intervals(type(model)):
        raise ClcentroidError(f"{model.name} gives no prediction intervals")
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        allowed = "above 0 and below 1, such as 0.9"
        raise ClcentroidError(f"an interval's coverage must be {allowed}, not {coverage!r}")


def check_savable(model: Classifier) -> None:
    """Refuse, even before training, a classifier that could not be saved or loaded again."""
    if type(model)._get_state is Classifier._get_state:
        raise ClcentroidError(f"{model.name} can be trained, but not saved: it gives no state")
    if model._registered_as is None and catalogue.name_of(type(model)) is None:
        raise ClcentroidError(f"{model.name} must be registered before it can be saved")
    for base in bases(model).values():
        check_savable(base)


def is_savable(model: Classifier) -> bool:
    with suppress(ClcentroidError):
        check_savable(model)
        return True
    return False


def model_bytes(model: Classifier) -> bytes:
    check_savable(model)
    return model_file.file_bytes(model, _whole_state)


def _whole_state(model: Classifier) -> State:
    state = model._get_state()
    own = {_CHECKSUM: model._checksum, _ESTIMATOR: model._estimator_notes}
    return replace(state, values=state.values | {key: one for key, one in own.items() if one})


def top_classes(distributions: Floats) -> Ints:
    """Each row's first largest probability, or -1 where all are zero."""
    top = distributions.argmax(axis=1)
    return np.where(distributions[np.arange(len(top)), top] > 0, top, MISSING_CODE)
