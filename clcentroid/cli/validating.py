"""The flags that keep groups together in validation, or train on the past only."""

from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.base import bases, capabilities_of
from clcentroid.classifiers.contract.capabilities import with_settled_class
from clcentroid.classifiers.contract.keys import GROUP_HELP, TIME_HELP, key_of, key_options
from clcentroid.cli.reading import training_data
from clcentroid.data.formats.transcript import Transcript
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.keying import key_attribute, keyed
from clcentroid.errors import ClcentroidError
from clcentroid.parsing import Arguments, Flag

GROUP = Flag("--group", "ATTRIBUTE", f"{GROUP_HELP} (default: none)")
TIME = Flag("--time", "ATTRIBUTE", f"{TIME_HELP} (default: none)")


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
