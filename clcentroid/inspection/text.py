"""Shapes, segments and rules as tables and sentences, for terminals, notebooks and reports."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from clcentroid import display
from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import as_floats
from clcentroid.data.table.headers import LEAST_ROWS
from clcentroid.display import fitted_lines, heading, shortened, terminal_width, wrapped
from clcentroid.inspection.segments import Segments
from clcentroid.inspection.shapes import Shape, Shapes
from clcentroid.inspection.traits import Clause, Contrast
from clcentroid.inspection.trees import Rules
from clcentroid.inspection.wording import counted, number_text, share_text, value_text
from clcentroid.scoring.links import Number

_PROSE = 80  # columns, even where there are more
_NARROW = 70
_RELEVANT = 12  # attributes
_PAIRS = 3
_CROWD = 12  # segments, beyond which each shows a trait less
_SHAPES, _MINOR = 8, 0.05  # the latter is a share of the largest one's size
_BEFORE_EDITS = "The rows were shared among the prototypes before the model was edited."
_POSITIONS = (
    '"Here" and "elsewhere" give where the swarm put its centroid, and the other centroids. That '
    "may be far from any row. Train again to have the segments described by their rows."
)


def model_text(
    name: str,
    segments: Segments,
    relevance: Mapping[str, float] | None,
    shapes: Shapes | None = None,
    is_whole: bool = False,
) -> str:
    width = terminal_width()
    kind = "Shapes and prototypes" if segments.has_shapes else "Nearest-centroid model"
    count = len(segments if segments.prototypes is None else segments.prototypes)
    lines = heading(f"{kind if count else 'Shapes alone'} ({name})", width)
    if shapes is not None:
        lines += prose(f"{makeup(segments)} {shapes_key(shapes)}", width)
        for rows in _shape_tables(shapes, is_whole):
            sides = "<" * (len(rows[0]) - 5) + ">><><" if rows[0][0] == "shape" else "<>>"
            lines += [*fitted_lines(rows, sides, width), ""]
        lines += prose(edits_text(shapes), width)
    lines += prose(_about_segments(segments), width)
    shown = segments.order if is_whole else segments.leading
    for view in dict.fromkeys(segments.views[shown].tolist()):
        lines += [f"View {view + 1}"] * (len(segments.view_order) > 1)
        rows = table_rows(segments, shown[segments.views[shown] == view], not is_whole)
        lines += [*_table(rows, width), ""]
    lines += prose(key(segments, shown), width)
    if not is_whole and (rest := the_rest(segments, shown)):
        lines += prose(f"{rest} clcentroid show --all lists every segment.", width)
    lines += _prototype_lines(segments.prototypes, is_whole, width) if segments.prototypes else []
    lines += wrapped(f"Number of centroids: {count}", width)
    if relevance is not None:
        shares = leading_shares(relevance, is_whole, least=5e-4 * (shapes is not None))
        rows = [[f"{share:7.1%}", name] for name, share in shares]
        lines += ["", "Relevance", *fitted_lines(rows, "><", width)]
    return "\n".join([*lines, ""])


def model_html(
    segments: Segments, relevance: Mapping[str, float] | None, shapes: Shapes | None
) -> str:
    shown = segments.leading
    titles, *rows = table_rows(segments, shown, is_brief=True)
    html = display.html_paragraph(f"{makeup(segments)} {_about_segments(segments)}".strip())
    if shapes is not None:
        html += display.html_paragraph(f"{shapes_key(shapes)} {edits_text(shapes)}")
        for names, *lines in _shape_tables(shapes):
            html += display.html_table(names, lines, left=1)
    if rows:
        html += display.html_table(titles, rows, left=len(titles) - 2 * (segments.rules is None))
        html += display.html_paragraph(f"{key(segments, shown)} {the_rest(segments, shown)}")
    if relevance is not None:
        shares = [(name, f"{share:.1%}") for name, share in leading_shares(relevance)]
        html += display.html_table(["attribute", "relevance"], shares, left=1)
    return html


def _prototype_lines(prototypes: Segments, is_whole: bool, width: int) -> list[str]:
    """Beside segments by rules, each gets a single line."""
    target = prototypes.header.class_attribute
    text = "predict --explain names a row's segment, and the nearest of these prototypes."
    if others := len(prototypes) - len(prototypes.leading):
        text += f" The {'last' if is_whole else 'other'} {others:,} are in views that it skips."
    text += f" {_BEFORE_EDITS}" if prototypes.predate_edits else ""
    rows = [["prototype", "share", shortened(target.name, 24), "most of its rows have"]]
    for index in prototypes.order if is_whole else prototypes.leading:
        usual = [trait.cells()[0] for trait in prototypes[index].usual_traits()[:2]]
        outcome = value_text(target, prototypes.outcomes[index])
        rows.append([str(index + 1), prototypes[index].share, outcome, "; ".join(usual)])
    return [*prose(text, width), *fitted_lines(rows, ">><<", width), ""]


def segment_text(segments: Segments, prototype: int) -> str:
    """One segment, and all its typical values."""
    width, title = terminal_width(), f"Segment {prototype + 1}"
    if len(segments.view_order) > 1:
        title += f", in view {segments.views[prototype] + 1}"
    lines = [*heading(title, width), *_table(table_rows(segments, [prototype]), width), ""]
    lines += prose(key(segments, [prototype]), width)
    attributes, values = segments.header.attributes, segments.values[prototype]
    pairs = [(attributes[i], values[i]) for i in segments.ranked if not attributes[i].is_empty]
    rows = [(shortened(one.name), value_text(one, x)) for one, x in pairs]
    title = "Its centroid's position" if segments.are_positions else "Its typical row"
    return "\n".join([*lines, title, *fitted_lines(rows, "<<", width), ""])


def rules_text(rules: Rules, is_whole: bool = False) -> str:
    """With each test that they ask. The whole leaves the tests' segments to their own texts."""
    width, shown = terminal_width(), range(len(rules)) if is_whole else rules.leading
    lines = [*heading("Rules", width), *prose(rules.introduction(), width)]
    lines += [*fitted_lines(rules.table_rows(shown), ">>><<", width), ""]
    hint = " clcentroid show --all lists every rule." * (len(shown) < len(rules))
    lines += prose(rules.key(shown) + hint, width)
    fullest_key = ""
    for test in rules.tests(shown):
        lines += heading(test.title, width)
        lines += prose(test.text, width)
        answers = [rules.headings, *(row for one in test.answers for row in one.table_rows())]
        lines += [*fitted_lines(answers, ">><<", width), ""]
        if (segments := test.segments) and not is_whole:
            largest, count = segments.main, int(np.count_nonzero(segments.weights))
            some = ", of which these are the main ones" * (len(largest) < count)
            title = f"It separates its training rows into {counted(count, 'segment')}"
            lines += prose(f"{title}{some}:", width)
            lines += [*_table(table_rows(segments, largest, is_brief=True), width), ""]
            fullest_key = max(fullest_key, key(segments, largest), key=len)
    return "\n".join([*lines, *prose(fullest_key, width)])


def effect_unit(shapes: Shapes, output: int | None = None) -> str:
    """Of one output, or else of any."""
    target = shortened(shapes.description.header.class_attribute.name)
    link = shapes.description.link
    if isinstance(link, Number):
        return f"the logarithm of {target}" if link.is_logarithmic else f"units of {target}"
    if len(shapes.labels) == 1:
        return f'log odds of "{shortened(shapes.labels[0])}"'
    whose = "a class" if output is None else f'"{shortened(shapes.labels[output])}"'
    return f"the score of {whose}"


def shapes_key(shapes: Shapes) -> str:
    header, exposure = shapes.description.header, shapes.description.exposure
    text, size = f"Effects are in {effect_unit(shapes)}", "a standard deviation"
    if shapes.multiplies:
        target, base = shortened(header.class_attribute.name), number_text(math.exp(shapes.base))
        text = f"Each shape is a factor on the base value of {target}, {base}"
        size += " of the factor's logarithm"
    elif len(shapes.labels) < 2:
        text += f", and the base value is {number_text(shapes.base)}"
    if exposure is not None:
        text += f" per unit of {shortened(header.attributes[exposure].name)}"
    if shapes.model.views:
        said = "Before the edits, the shapes accounted" if shapes.edits else "The shapes account"
        share = share_text(min(shapes.explained, 0.9999), 1)
        text += f". {said} for {share} of the variance of the model's scores"
    return f"{text}. A size is {size} over the training rows."


def _shape_tables(shapes: Shapes, is_whole: bool = False) -> list[list[list[str]]]:
    """Of the shapes and of the interactions, with headings. A brief one skips the minor ones."""
    leading = map(shapes.of, shapes.names[: None if is_whole else 2 * _RELEVANT])
    found = [own for own in leading if own.sizes.any()]
    found.sort(key=lambda own: -own.sizes[_main_output(shapes, own)])
    pairs = list(zip(*shapes.interactions().columns, strict=True))
    if found and not is_whole:
        least = _MINOR * found[0].sizes.max()
        found = [own for own in found[:_SHAPES] if own.sizes.max() >= least]
        pairs = [pair for pair in pairs[:_PAIRS] if pair[2] >= least]
    lines = [["shape", "class", "size", "lowest", "at", "highest", "at"]]
    lines += [_shape_row(shapes, own, found[0].sizes.max()) for own in found]
    lines = lines if len(shapes.labels) > 1 else [line[:1] + line[2:] for line in lines]
    rows = [["interaction", "size", "of the prototypes' part"]] + [
        [f"{shortened(first)} with {shortened(second)}", number_text(size, 2), share_text(share)]
        for first, second, size, share in pairs
    ]
    return [table for table in (lines, rows) if table[1:]]


def _main_output(shapes: Shapes, shape: Shape) -> int:
    """The class that it moves most. The score of a rare one may swing, and yet decide nothing."""
    if len(shapes.labels) < 2:
        return 0
    shares = shapes.profile.of(shapes.description.header.class_attribute.name).label_shares()
    return int((shape.sizes * np.sqrt(shares[shapes.description.classes])).argmax())


def _shape_row(shapes: Shapes, shape: Shape, largest: float) -> list[str]:
    """Its extremes are among values with some rows. The `largest` size gets two or three digits."""
    form = f"z,.{max(1 - math.floor(math.log10(largest) - math.log10(2)), 0)}f"
    form, output = form if 1e-5 < largest < 1e12 else ".2e", _main_output(shapes, shape)
    is_common = shape.shares >= 0.999 * min(LEAST_ROWS / shapes.profile.rows, shape.shares.max())
    effects, values = shape.effects[is_common, output], as_floats(shape.values)
    if not (shapes.profile.of(shape.attribute.name).values % 1).any():  # no value is on a jump
        is_after = np.diff(values / 2, prepend=-np.inf) < 5e-4  # halves cannot overflow
        values = np.where(is_after, np.ceil(values), np.floor(values))
    ends, label = [effects.argmin(), effects.argmax()], (shapes.labels or [""])[output]
    row = [shortened(shape.attribute.name), shortened(label, 24), format(shape.sizes[output], form)]
    places = values[is_common][ends]
    for end, value, other in zip(effects[ends], places, places[::-1], strict=True):
        row.append(f"x{math.exp(end):#.3g}".rstrip(".") if shapes.multiplies else f"{end:+{form}}")
        row.append(value_text(shape.attribute, value, beside=np.nan_to_num(other)))
    return row


def edits_text(shapes: Shapes) -> str:
    sentences = []
    for name, change in shapes.edits:
        done = "edited" if shapes.of(name).effects.any() else "removed"
        still = ", but the prototypes still use it" * shapes.in_prototypes(name)
        size = f"a change of size {number_text(change, 2)}"
        sentences.append(f"The shape of {shortened(name)} was {done} ({size}){still}.")
    return " ".join(sentences)


def makeup(segments: Segments) -> str:
    text = "The model adds up a base value and a shape for each attribute: the effect of its value."
    if not (count := len(segments if segments.prototypes is None else segments.prototypes)):
        return f"{text} It has no prototypes, so no attribute changes the shape of another."
    prototypes = counted(count, "prototype")
    return f"{text} Its {prototypes} add what attributes do only together." * segments.has_shapes


def _about_segments(segments: Segments) -> str:
    if not len(segments):
        return ""
    text = "A segment is the group of training rows around one prototype (centroid)."
    if segments.rules is not None:
        text = "A segment is the training rows that meet a rule. The rules sum up the predictions."
    if (views := len(segments.view_order)) > 1:
        text += (
            f" The model has {views} views, which decide together, and each splits all rows in its"
            f" own way. View {segments.view_order[0] + 1} says most about"
            f" {shortened(segments.header.class_attribute.name)}."
        )
    return text


def table_rows(
    segments: Segments, shown: Ints | Sequence[int], is_brief: bool = False
) -> list[list[str]]:
    """The headings, and then a row for each trait. Only a segment's first row has its figures."""
    target = shortened(segments.header.class_attribute.name, 24)
    apart = "its centroid's position" if segments.are_positions else "what sets it apart"
    rows = [["#", "share", "rows", target, apart, "here", "elsewhere"]]
    if has_rules := segments.rules is not None:
        rows[0][4:] = "lift" * segments.header.class_attribute.is_nominal, "rule"
    most = 2 if is_brief and len(shown) > _CROWD else None
    for segment in filter(None, [*(segments[index] for index in shown), segments.all_rows()]):
        figures = [str(segment.number or "all"), segment.share, segment.rows, segment.outcome]
        right = [list(trait.cells()) for trait in segment.traits[:most]]
        left = [figures, ["", "", "", segment.note]] if segment.note else [figures]
        if has_rules:
            left = [[*figures, segment.note]]
            right = [[f"and {words}" if n else words] for n, (words, *_) in enumerate(right)]
        for own, cells in zip_longest(left, right):
            rows.append([*(own or [""] * len(left[0])), *(cells or [""] * (1 if has_rules else 3))])
    if not rows[0][4]:
        return [row[:4] + row[5:] for row in rows]
    return [row[:1] + row[3:] for row in rows] if segments.cover is None else rows


def key(segments: Segments, shown: Ints | Sequence[int], outcome: str = "") -> str:
    """How to read the table. `outcome` says where that stands, if not under the class's name."""
    if not len(shown):
        return ""
    kinds = {type(trait) for index in shown for trait in segments[index].traits}
    sentences = []
    target = segments.header.class_attribute
    outcome = outcome or f'"{shortened(target.name)}"'
    if segments.cover is None:
        sentences.append("This model's file does not say how many rows each segment has.")
    elif target.is_numeric:
        per = segments.exposure and f" per unit of {shortened(segments.exposure)}"
        sentences.append(f"{outcome} gives the mean ± standard deviation{per}.")
    elif (code := segments.interest) is not None:
        what = f'how many of its rows are "{value_text(target, code)}"'
        lift = ', and "lift" that rate over the rate in all rows' * (segments.rules is not None)
        sentences.append(f"{outcome} gives {what}{lift}.")
    else:
        what = "a segment's class, and how many of its rows really have it"
        sentences.append(f"{outcome} gives {what}.")
    meanings = {
        Clause: "how many of its rows, and of all other rows, meet the condition",
        Contrast: "the value of its prototype, and what is usual for the others",
    }
    if segments.are_positions:
        sentences.append(_POSITIONS)
    elif segments.rules is None and (said := [meanings[k] for k in meanings if k in kinds]):
        sentences.append(f'"Here" and "elsewhere" give {"; or else ".join(said)}.')
    return " ".join([*sentences, _BEFORE_EDITS] if segments.predate_edits else sentences)


def the_rest(segments: Segments, shown: Ints | Sequence[int]) -> str:
    """What these segments of the leading view leave out, if anything."""
    own, sentences = segments.of_view(segments.view_order[0]), []
    if left := len(own) - len(shown):
        sentences.append(counted(left, "more segment"))
        if segments.cover is not None:
            share = 1 - segments.shares[shown].sum()
            some = f"{share_text(share, 1)} of the" if share > 1e-9 else "no"
            sentences[0] += f", with {some} rows"
    if others := len(segments) - len(own):
        views = counted(len(segments.view_order) - 1, "other view")
        sentences.append(f"{counted(others, 'segment')} in {views}")
    return f"Not shown: {'; and '.join(sentences)}." if sentences else ""


def leading_shares(
    relevance: Mapping[str, float], is_whole: bool = False, least: float = 0
) -> list[tuple[str, float]]:
    """The most relevant attributes, and then all others as one."""
    count = min(sum(share > least for share in relevance.values()) or _RELEVANT, _RELEVANT)
    if is_whole or len(relevance) <= count + 1:
        count = len(relevance)
    shares = [(shortened(name), share) for name, share in list(relevance.items())[:count]]
    if rest := list(relevance.values())[count:]:
        shares.append((f"in {len(rest):,} more attributes", sum(rest)))
    return shares


def _table(rows: list[list[str]], width: int) -> list[str]:
    """In a narrow terminal, a segment's figures stand above its traits and not beside them."""
    sides = "<" if rows[0][-1] == "rule" else "<>>"
    count = len(rows[0]) - len(sides)  # of the columns of figures
    outcome = 3 if count > 2 else 1
    if width >= _NARROW:
        return fitted_lines(rows, f"{'>' * outcome + '<':><{count}}{sides}", width)
    blank = [""] * (len(sides) - 1)
    stacked = [
        [f"{', '.join(rows[0][outcome:count])}, and {rows[0][count]}", *rows[0][count + 1 :]]
    ]
    for row in rows[1:]:
        sizes = [f"{row[1]}, {row[2]} rows"] if row[0] and count > 2 else []
        said = ", ".join(filter(None, [*sizes, *row[outcome:count]]))
        if number := row[0]:
            title = [f"{'#' * number.isdigit()}{number}: {said}", *blank]
            stacked += [["", *blank], title]
        elif said:  # a note
            title[0] += f", {said}"
        stacked += [row[count:]] * bool(row[count])
    return fitted_lines(stacked, sides, width)


def prose(text: str, width: int) -> list[str]:
    return [*wrapped(text, min(width, _PROSE)), ""] if text else []
