import sys
from typing import cast

from clcentroid.classifiers.psbml.psbml import Psbml
from clcentroid.cli.command import CLASS, DEVICE, JOBS, QUIET, TRAIN, Command, chosen_classifier
from clcentroid.cli.parsing import Arguments, Flag
from clcentroid.data.loading import load
from clcentroid.data.saving import save, write_arff
from clcentroid.errors import log
from clcentroid.files import check_outputs

OUTPUT = Flag(
    "--output", "FILE", "write to this .arff or .csv file (default: ARFF on standard output)"
)


def run(arguments: Arguments) -> None:
    model = cast(Psbml, chosen_classifier(arguments))
    source, output = arguments.required(TRAIN), arguments.get(OUTPUT)
    check_outputs([output], [source, *arguments.classifier_words])
    data = load(source, arguments.get(CLASS))
    hard = data[model.build_classifier(data).hard_rows]
    if output is None:
        write_arff(hard, sys.stdout.buffer)
    else:
        save(hard, output)
    log.info("kept %d of %d rows", len(hard), len(data))


COMMAND = Command(
    "reduce",
    "-t DATA [--output FILE] [options]",
    "-t big.arff --output hard.arff --keep 0.1 -W j48",
    [TRAIN, OUTPUT, CLASS, JOBS, DEVICE, QUIET],
    run,
    takes_classifier=True,
    classifier="psbml",
)
