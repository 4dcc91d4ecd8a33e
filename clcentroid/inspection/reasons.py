"""The strongest contributions as a table with the rows' own values, and all of them for shap.

A `model` is a `Classifier`, which lies above this package.
"""

from numbers import Integral
from typing import Any

import numpy as np

from clcentroid.arrays import Ints, Mask
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import places_of
from clcentroid.errors import ClcentroidError, listed, needs_extra, quoted, silenced
from clcentroid.scoring.thresholds import GivenThreshold, Threshold, sought_class, threshold_for

_CELLS_AT_ONCE = 1 << 22
_DIGITS = 6  # significant ones, of a contribution


def check_reasons(
    model: Any,
    count: int,
    label: int | str | None = None,
    threshold: GivenThreshold | Threshold | None = None,
    adverse: bool = False,
) -> tuple[int | None, Threshold | None]:
    """Refuse, before any data is read, reasons that the model cannot give. Returns the class that
    all rows' reasons are for, if there is one, and the threshold.
    """
    if not hasattr(model, "contributions"):
        raise ClcentroidError(f"{model.name} gives no reasons for its predictions; use cooperative")
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ClcentroidError(f"the number of reasons must be 1 or more, not {count!r}")
    header, code = model.header, _code_of(model.header, label)
    rule = None if threshold is None else threshold_for(header, threshold, code)
    if not adverse or code is not None:
        return code, rule
    if rule is not None:
        return rule.code, rule
    if header.class_attribute.is_numeric:
        raise ClcentroidError("adverse reasons need a nominal class; for a number, go by the signs")
    # A guess at the wrong class would list what spoke in the row's favour.
    raise ClcentroidError(
        "adverse reasons need the label of the unwanted class, or a threshold for it; "
        f"the classes are {listed(header.class_attribute.values)}"
    )


def _code_of(header: Instances, label: int | str | None) -> int | None:
    if label is not None and (target := header.class_attribute).is_numeric:
        raise ClcentroidError(
            f"a label needs a nominal class, but {quoted(target.name)} is numeric"
        )
    return None if label is None else sought_class(header, label, "")


def reasons(
    model: Any,
    data: Instances,
    count: int,
    label: int | str | None = None,
    threshold: GivenThreshold | Threshold | None = None,
    adverse: bool = False,
) -> Instances:
    """reason_1, value_1, contribution_1 and so on, as `Cooperative.reasons` describes them."""
    (code, rule), header = check_reasons(model, count, label, threshold, adverse), model.header
    count = min(count, len(header.predictors))
    places, amounts = np.zeros((len(data), count), np.intp), np.zeros((len(data), count))
    step = _CELLS_AT_ONCE // header.num_attributes // (header.class_attribute.num_values or 1) + 1
    for first in range(0, len(data), step):
        rows = slice(first, first + step)
        classes: Ints | int | None = code
        with silenced("shifts"):  # they would be told for each block
            parts = model.contributions(data[rows])
            if rule is not None and code is None:
                classes = rule.decide(model.distributions_for_instances(data[rows]))
        outputs = parts.sum(axis=2).argmax(axis=1) if classes is None else classes
        own = parts[np.arange(len(parts)), outputs, :-1].clip(min=0 if adverse else -np.inf)
        places[rows] = np.argsort(-np.abs(own), axis=1, kind="stable")[:, :count]
        amounts[rows] = np.take_along_axis(own, places[rows], axis=1)
    attributes, is_reason = np.array(header.predictors, np.intp)[places], amounts != 0
    names = np.array([*header.attribute_names(), None], object)[np.where(is_reason, attributes, -1)]
    values = _own_values(model, data, attributes, is_reason)
    amounts = np.where(is_reason, np.char.mod(f"%.{_DIGITS}g", amounts).astype(float), np.nan)
    columns: dict[Attribute, Column] = {}
    for rank in range(count):
        columns[Attribute(f"reason_{rank + 1}", "string")] = names[:, rank]
        columns[Attribute(f"value_{rank + 1}", "string")] = values[:, rank]
        columns[Attribute(f"contribution_{rank + 1}")] = amounts[:, rank]
    return result_table("reasons", columns)


def _own_values(model: Any, data: Instances, attributes: Ints, is_wanted: Mask) -> Column:
    """As text, and as `data` has them, so that an unseen label is shown. A word has its count."""
    found = places_of(model.header, data.attribute_names())
    used = np.unique(attributes[is_wanted])
    matched = model._matched(data) if any(found[index] < 0 for index in used) else data
    values = np.full(attributes.shape, None, object)
    for index in used:
        table, place = (data, found[index]) if found[index] >= 0 else (matched, index)
        rows, ranks = np.nonzero(is_wanted & (attributes == index))
        texts = format_column(table.attributes[place], table.columns[place][rows])
        values[rows, ranks] = texts.to_numpy(zero_copy_only=False)
    return values


def shap_explanation(model: Any, data: Instances, label: int | str | None) -> Any:
    """As `Cooperative.shap_explanation` describes it."""
    with needs_extra("shap", "an explanation for shap"):
        import shap

    header, code = model.header, _code_of(model.header, label)
    target, parts = header.class_attribute, model.contributions(data).swapaxes(1, 2)
    outputs: str | list[str] = list(target.values) or target.name
    if target.num_values == 2:  # each class has half of the log odds
        code, parts = 1 if code is None else code, 2 * parts
    if code is not None or target.is_numeric:
        parts, outputs = parts[:, :, code or 0], outputs if code is None else target.values[code]
    with silenced():
        rows = model._matched(data).with_class(None).select(header.predictors)
    return shap.Explanation(
        parts[:, :-1],
        parts[:, -1],
        data=rows.to_numpy(),
        display_data=rows.to_frame().to_numpy(object),
        feature_names=rows.attribute_names(),
        output_names=outputs,
    )
