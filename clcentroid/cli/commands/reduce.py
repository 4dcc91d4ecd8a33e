import sys
from typing import cast

from clcentroid.cli.command import RUNNING, TRAIN, Command, chosen_classifier
from clcentroid.cli.flags import IGNORE, READING, keyed_data
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.data.io.saving import save, write_arff, writer_for
from clcentroid.data.io.verbatim import Transcript
from clcentroid.errors import log
from clcentroid.files import check_outputs
from clcentroid.models.psbml.psbml import Psbml

OUTPUT = Flag(
    "--output", "FILE", "write to this .arff or .csv file (default: ARFF on standard output)"
)


def run(arguments: Arguments) -> None:
    model = cast(Psbml, chosen_classifier(arguments))
    source, output = arguments.required(TRAIN), arguments.get(OUTPUT)
    check_outputs([output], [source, *arguments.classifier_words])
    is_arff = writer_for(output or "out.arff") is write_arff
    transcript = Transcript("first-last", arguments.get(IGNORE, "0"))
    data, whole = keyed_data(source, arguments, model, transcript)
    rows = model.build_classifier(data).hard_rows
    hard = transcript.as_arff(whole, rows) if is_arff else transcript.as_csv(whole, rows)
    if output is None:
        write_arff([hard], sys.stdout.buffer)
    else:
        save(hard, output)
    log.info("kept %d of %d rows", len(hard), len(data))


COMMAND = Command(
    "reduce",
    "-t DATA [--output FILE] [options]",
    "-t big.arff --output hard.arff --keep 0.1 -W j48",
    [TRAIN, OUTPUT, *READING, *RUNNING],
    run,
    takes_classifier=True,
    classifier="psbml",
)
