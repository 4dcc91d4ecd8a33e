"""The flags that several verbs share: the files, how to read them, and how to validate."""

from typing import Any

from clcentroid.cli.command import Output, run_settings
from clcentroid.core.capabilities import with_settled_class
from clcentroid.core.classifier import Classifier, capabilities_of
from clcentroid.core.flags import Arguments, Flag
from clcentroid.core.options import GROUP_HELP, TIME_HELP, RunSettings, key_of, set_key
from clcentroid.core.registry import load_model
from clcentroid.core.training import EvalSet
from clcentroid.data.io.loading import load_all, without_ignored
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.groups import key_attribute, keyed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import attribute_range, position_or_name
from clcentroid.errors import ClcentroidError

TRAIN = Flag("-t --train", "FILE", "the training data, as ARFF, CSV or Parquet; -: standard input")
TEST = Flag("-T --test", "FILE", "the test data")
EVAL_SET = Flag("--eval-set", "FILE", "rows that judge cooperative's training (default: folds)")
SAVE = Output("-d --save", "MODEL", "where to save the model")
LOAD = Flag("-l --load", "MODEL", "a saved model")
COSTS = Flag("-m --costs", "FILE", "a cost matrix, with a row for each actual class")
FOLDS = Flag("-x --folds", "N", "folds of the cross-validation (default: 10)", int)
SEED = Flag("-s --split-seed", "N", "seed of the folds or the split (default: 1)", int)
THRESHOLD = Flag(
    "--threshold",
    "[LABEL=]P",
    "predict LABEL, or else the second of two classes, wherever its probability is at least P "
    "(default: the most probable class)",
)
BY = Flag("--by", "RANGE", "add the results for each group of these attributes, such as sex,age")

CLASS = Flag("-c --class", "ATTRIBUTE", "name or place from 1 (default: last)", position_or_name)
IGNORE = Flag("--ignore", "RANGE", "leave out these attributes, such as 1,3-5 or id,name")
NOMINAL = Flag("--nominal", "RANGE", "take the values of these attributes as labels")
NUMERIC = Flag("--numeric", "RANGE", "take these attributes as numbers; for the class, regression")
TEXT = Flag("--text", "RANGE", "take these attributes as free text, and learn from their words")
SEPARATOR = Flag("--separator", "CHARACTER", "of a CSV file, or tab (default: found)")
DECIMAL = Flag("--decimal", "MARK", "a CSV file's decimal mark, . or , (default: found)")
HEADER_LINE = Flag("--header-line", "N", "a CSV's line of names; 0: none (default: found)", int)
DATE_ORDER = Flag("--date-order", "ORDER", "of dates as text, dmy, mdy or ymd (default: found)")
ENCODING = Flag("--encoding", "NAME", "of a text file, such as windows-1252 (default: UTF-8)")

CSV_FLAGS = [SEPARATOR, DECIMAL, HEADER_LINE, DATE_ORDER, ENCODING]
COLUMN_FLAGS = [CLASS, IGNORE, NOMINAL, NUMERIC, TEXT]
READING = [*COLUMN_FLAGS, *CSV_FLAGS]

GROUP = Flag("--group", "ATTRIBUTE", f"{GROUP_HELP} (default: none)")
TIME = Flag("--time", "ATTRIBUTE", f"{TIME_HELP} (default: none)")


def saved_model(path: str, arguments: Arguments) -> Classifier:
    """It runs where the flags say."""
    model = load_model(path)
    model.run = RunSettings(**run_settings(arguments))
    return model


def reading(
    arguments: Arguments, like: Instances | None = None, copied: CopiedColumns | None = None
) -> LoadOptions:
    """With `like`, for rows to predict: the training data has settled the columns' roles."""
    flags = READING if like is None else CSV_FLAGS
    names = ("class_attribute" if f is CLASS else f.name[2:].replace("-", "_") for f in flags)
    options: dict[str, Any] = dict(zip(names, map(arguments.get, flags), strict=True))
    return LoadOptions(like=like, copied=copied, **options)


def rows_for(header: Instances, arguments: Arguments, flag: Flag) -> Instances | None:
    """The file that the flag names, if it is given, read for a model with this header."""
    return load_all(arguments[flag], reading(arguments, header)) if flag in arguments else None


def eval_set(arguments: Arguments) -> EvalSet:
    path = arguments.get(EVAL_SET)
    return None if path is None else lambda header: load_all(path, reading(arguments, header))


def grouping(arguments: Arguments, data: Instances) -> list[str]:
    """The names of the attributes of --by."""
    names = data.attribute_names()
    return [names[place] for place in attribute_range(arguments.get(BY, "0"), names, data.source)]


def training_data(
    path: str, arguments: Arguments, model: Classifier | None, copied: CopiedColumns | None = None
) -> tuple[Instances, Instances]:
    """What to train on, and the same rows with the ignored attributes too.

    The group or time of the flags or the model counts even if its attribute is ignored.
    """
    flagged = key_attribute(arguments.get(GROUP), arguments.get(TIME))
    own = key_of(model) if model else None
    if flagged and own and flagged != own:
        raise ClcentroidError(f"--{flagged.kind} and the classifier's --{own.kind} differ")
    whole = load_all(path, reading(arguments, copied=copied))
    data = without_ignored(whole, reading(arguments))
    if model:
        data = with_settled_class(data, capabilities_of(model))
    data = keyed(data, flagged or own, whole)
    if model:
        set_key(model, data)
    return data, whole
