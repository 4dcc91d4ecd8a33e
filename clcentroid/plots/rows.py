"""The rows, attributes and segments that a picture of a model shows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.capabilities import require_nominal_class, require_numeric_class
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import HasPrototypes, HasSegments, HasViews
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, places_of, table_for
from clcentroid.data.table.names import find_attribute
from clcentroid.data.table.sparse import attributes_where, rebuilt
from clcentroid.errors import ClcentroidError, quoted, require
from clcentroid.inspection.segments import Segment, Segments
from clcentroid.plots import canvas


def trained_header(model: Classifier) -> Instances:
    require(model, Classifier, "the model (of an estimator, its model_)")
    if not model.header.predictors:
        raise ClcentroidError("the model has no attributes to plot")
    return model.header


def check_class_for(picture: str, header: Instances) -> None:
    """Refuse a picture of results that is for the other kind of class."""
    if picture in ("confusion", "roc"):
        require_nominal_class(header, f"plot {picture}", "; plot predicted or residuals instead")
    elif picture in ("predicted", "residuals"):
        require_numeric_class(header, f"plot {picture}", "; plot confusion or roc instead")


def rows_like(header: Instances, data: Instances) -> Instances:
    """`data` under a model's attributes, unweighted. It need not have the class."""
    data = table_for(data, header)
    if not len(data):
        raise ClcentroidError(f"{data.source} has no rows to plot")
    header = _with_labels_of(data, header)
    has_class = places_of(Instances([header.class_attribute]), data.attribute_names()) != [-1]
    matched = match(data, header, range(header.num_attributes) if has_class else header.predictors)
    infinite = set(attributes_where(matched, np.isinf))
    parts = (
        (attribute, _finite(matched.columns[index]) if index in infinite else index)
        for index, attribute in enumerate(header.attributes)
    )
    columns = rebuilt(matched, parts, header.class_index).columns
    rows = Instances(header.attributes, columns, class_index=header.class_index)
    rows.source = data.source
    return rows


def chosen_attributes(header: Instances, attributes: Sequence[str | int]) -> list[int]:
    """The positions of attributes given by name, or by position from 0."""
    wanted = [attributes] if isinstance(attributes, str) else attributes
    indices = [find_attribute(header.attribute_names(), each, "the model") for each in wanted]
    if header.class_index in indices:
        raise ClcentroidError(
            f"{quoted(header.class_attribute.name)} is the class; choose other attributes"
        )
    if not indices or len(set(indices)) < len(indices):
        raise ClcentroidError("name at least one attribute, and each only once")
    return indices


def _with_labels_of(data: Instances, header: Instances) -> Instances:
    """A model keeps no labels of an attribute that it does not use, but a picture may show it."""
    attributes = list(header.attributes)
    for index, place in enumerate(places_of(header, data.attribute_names())):
        if attributes[index].is_empty and place >= 0 and data.attributes[place].is_nominal:
            attributes[index] = replace(data.attributes[place], name=attributes[index].name)
    return Instances(attributes, class_index=header.class_index)


def _finite(numbers: Floats) -> Floats:
    return np.where(np.isinf(numbers), np.nan, numbers)


def segments_of(model: Classifier) -> Segments | None:
    """A plugin's prototypes make segments of unknown size."""
    if isinstance(model, HasSegments):
        return model.segments() or None
    if not isinstance(model, HasPrototypes) or not len(values := model.prototypes().to_numpy()):
        return None
    views = model.prototype_views() - 1 if isinstance(model, HasViews) else np.zeros(len(values))
    emphasis = np.zeros(model.header.num_attributes)
    return Segments(model.header, values, views.astype(np.intp), None, emphasis)


def label(segment: Segment) -> str:
    share = f"{segment.share} of rows, " if segment.share else ""
    lines = [f"#{segment.number}: {share}{canvas.plain(segment.outcome, 24)}"]
    lines += [canvas.plain(trait.cells()[0], 40) for trait in segment.usual_traits()[:1]]
    return "\n".join(lines)


def selection_note(segments: Segments) -> str:
    """Which ones are numbered, unless all are."""
    if len(segments.leading) == len(segments):
        return ""
    note = f"Numbered: the {len(segments.leading)} leading segments of {len(segments):,}"
    if (views := len(segments.view_order)) > 1:
        note += f", from view {segments.view_order[0] + 1} of {views}"
    return note
