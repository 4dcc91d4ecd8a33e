from clcentroid.cli.command import DEVICE, LOAD, QUIET, Command
from clcentroid.cli.commands.train import save_with_notice
from clcentroid.cli.flags import CSV_FLAGS, reading
from clcentroid.core.options import RunSettings
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.protocols import Updatable
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import load_all
from clcentroid.errors import ClcentroidError
from clcentroid.files import check_outputs

MORE = Flag("-t --train", "FILE", "the new rows, as ARFF, CSV or Parquet; -: standard input")
SAVE = Flag("-d --save", "MODEL", "where to save the updated model; the old file stays")


def run(arguments: Arguments) -> None:
    path, source, target = map(arguments.required, (LOAD, MORE, SAVE))
    check_outputs([target], [path, source])
    model = load_model(path)
    if not isinstance(model, Updatable):
        raise ClcentroidError(f"{model.name} cannot be updated; train again, or use cooperative")
    model.run = RunSettings(arguments.get(DEVICE))
    data = load_all(source, reading(arguments, model.header))
    model.update(data)
    save_with_notice(model, target, f"new rows: {len(data)}")


COMMAND = Command(
    "update",
    "-l MODEL -t MORE -d NEW_MODEL [options]",
    "-l iris.model -t more.csv -d iris2.model",
    [LOAD, MORE, SAVE, *CSV_FLAGS, DEVICE, QUIET],
    run,
)
