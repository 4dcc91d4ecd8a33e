"""The flags that say how to read a data file, and how to validate on it."""

from dataclasses import replace

from clcentroid.core.capabilities import with_settled_class
from clcentroid.core.classifier import Classifier, bases, capabilities_of
from clcentroid.core.options import GROUP_HELP, TIME_HELP, key_of, key_options
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.data.io.loading import load_all, without_ignored
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.verbatim import Transcript
from clcentroid.data.table.groups import key_attribute, keyed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import position_or_name
from clcentroid.errors import ClcentroidError

CLASS = Flag(
    "-c --class",
    "ATTRIBUTE",
    "the class: a name, or a position from 1 (default: last)",
    position_or_name,
)
IGNORE = Flag("--ignore", "RANGE", "leave out these attributes, such as 1,3-5 or id,name")
NOMINAL = Flag("--nominal", "RANGE", "take the values of these attributes as labels")
NUMERIC = Flag(
    "--numeric", "RANGE", "take these attributes as numbers; for the class, that is regression"
)
TEXT = Flag("--text", "RANGE", "take these attributes as free text, and learn from their words")
SEPARATOR = Flag("--separator", "CHARACTER", "of a CSV file, or tab (default: found)")
DECIMAL = Flag("--decimal", "MARK", "a CSV file's decimal mark, . or , (default: found)")
HEADER_LINE = Flag(
    "--header-line", "N", "a CSV file's line of names; 0: it has none (default: found)", int
)
DATE_ORDER = Flag("--date-order", "ORDER", "of dates as text, dmy, mdy or ymd (default: found)")
ENCODING = Flag("--encoding", "NAME", "of a text file, such as windows-1252 (default: UTF-8)")

CSV_FLAGS = [SEPARATOR, DECIMAL, HEADER_LINE, DATE_ORDER, ENCODING]
COLUMN_FLAGS = [CLASS, IGNORE, NOMINAL, NUMERIC, TEXT]
READING = [*COLUMN_FLAGS, *CSV_FLAGS]

GROUP = Flag("--group", "ATTRIBUTE", f"{GROUP_HELP} (default: none)")
TIME = Flag("--time", "ATTRIBUTE", f"{TIME_HELP} (default: none)")


def reading(
    arguments: Arguments, like: Instances | None = None, transcript: Transcript | None = None
) -> LoadOptions:
    """With `like`, for rows to predict: the training data has settled the columns' roles."""
    separator, decimal, header_line, date_order, encoding = map(arguments.get, CSV_FLAGS)
    options = LoadOptions(None, like, (), (), (), separator, decimal, header_line)
    options = replace(options, date_order=date_order, encoding=encoding, transcript=transcript)
    if like is not None:
        return options
    return replace(
        options,
        class_attribute=arguments.get(CLASS),
        ignore=arguments.get(IGNORE, ()),
        nominal=arguments.get(NOMINAL, ()),
        numeric=arguments.get(NUMERIC, ()),
        text=arguments.get(TEXT, ()),
    )


def training_data(
    path: str, arguments: Arguments, transcript: Transcript | None = None
) -> tuple[Instances, Instances]:
    """What to train on, and the same rows with the ignored attributes too."""
    whole = load_all(path, reading(arguments, transcript=transcript))
    return without_ignored(whole, reading(arguments)), whole


def keyed_data(
    path: str,
    arguments: Arguments,
    model: Classifier | None = None,
    transcript: Transcript | None = None,
) -> tuple[Instances, Instances]:
    """`training_data`, by the group or time of the flags or the model, even if that is ignored.

    The model's options get the attribute's name, since a position may count ignored ones too.
    """
    flagged = key_attribute(arguments.get(GROUP), arguments.get(TIME))
    own = key_of(model) if model else None
    if flagged and own and flagged != own:
        raise ClcentroidError(f"--{flagged.kind} and the classifier's --{own.kind} differ")
    data, whole = training_data(path, arguments, transcript)
    if model:
        data = with_settled_class(data, capabilities_of(model))
    data = keyed(data, flagged or own, whole)
    if model and data.row_keys:
        _set_key(model, data.row_keys.kind, data.row_keys.name)
    return data, whole


def _set_key(model: Classifier, kind: str, name: str) -> None:
    if kind in key_options(type(model)):
        setattr(model, kind, name)
    for base in bases(model).values():
        _set_key(base, kind, name)
