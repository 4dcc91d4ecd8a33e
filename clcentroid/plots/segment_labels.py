"""A model's segments in the pictures, with the numbers, order and words that `show` gives them."""

import numpy as np

from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.protocols import HasPrototypes, HasSegments, HasViews
from clcentroid.classifiers.segments.segments import Segment, Segments
from clcentroid.classifiers.segments.traits import Contrast, Trait
from clcentroid.plots import canvas


def segments_of(model: Classifier) -> Segments | None:
    """A plugin's prototypes make segments of unknown size."""
    if isinstance(model, HasSegments):
        return model.segments()
    if not isinstance(model, HasPrototypes) or not len(values := model.prototypes().to_numpy()):
        return None
    views = model.prototype_views() - 1 if isinstance(model, HasViews) else np.zeros(len(values))
    emphasis = np.zeros(model.header.num_attributes)
    return Segments(model.header, values, views.astype(np.intp), None, emphasis)


def typical_traits(segment: Segment) -> list[Trait]:
    """Those that hold for most of its rows. A picture has no room for the others' shares."""
    return [trait for trait in segment.traits if isinstance(trait, Contrast) or trait.here > 0.5]


def label(segment: Segment) -> str:
    share = f"{segment.share} of rows, " if segment.share else ""
    lines = [f"#{segment.number}: {share}{canvas.plain(segment.outcome, 24)}"]
    lines += [canvas.plain(trait.cells()[0], 40) for trait in typical_traits(segment)[:1]]
    return "\n".join(lines)


def selection_note(segments: Segments) -> str:
    """Which ones are numbered, unless all are."""
    if len(segments.leading) == len(segments):
        return ""
    note = f"Numbered: the {len(segments.leading)} leading segments of {len(segments):,}"
    if (views := len(segments.view_order)) > 1:
        note += f", from view {segments.view_order[0] + 1} of {views}"
    return note
