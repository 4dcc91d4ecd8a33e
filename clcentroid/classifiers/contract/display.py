"""A model as a notebook shows it."""

from clcentroid.classifiers.common.tables import shortened
from clcentroid.classifiers.contract.protocols import HasRelevance, HasSegments
from clcentroid.classifiers.segments import text
from clcentroid.classifiers.segments.segments import Segments
from clcentroid.classifiers.segments.wording import counted
from clcentroid.data.table.bags_of_words import input_header
from clcentroid.data.table.instances import Instances
from clcentroid.notebook import html_lines, html_paragraph, html_table


def model_html(model: object, header: Instances | None) -> str:
    """`header` is None if the model is not trained."""
    if header is None:
        return html_paragraph(f"{model!r}: not trained yet")
    target = header.class_attribute.name
    inputs = counted(len(input_header(header).predictors), "attribute")
    html = html_paragraph(f"{model!r} predicts {shortened(target)} from {inputs}.")
    if not isinstance(model, HasSegments):
        return html + html_lines(str(model))
    html += _segments_html(model.segments())
    if isinstance(model, HasRelevance):
        rows = [(name, f"{share:.1%}") for name, share in text.leading_shares(model.relevance())]
        html += html_table(["attribute", "relevance"], rows, left=1)
    return html


def _segments_html(segments: Segments) -> str:
    shown = segments.leading
    heading, *rows = text.table_rows(segments, shown, is_brief=True)
    table = html_paragraph(text.introduction(segments))
    table += html_table(heading, rows, left=len(heading) - 2)
    return table + html_paragraph(f"{text.key(segments, shown)} {text.the_rest(segments, shown)}")
