import sys
from collections.abc import Iterator

from clcentroid.cli.command import LOAD, THRESHOLD, Command
from clcentroid.cli.flags import CSV_FLAGS, reading
from clcentroid.cli.prediction_table import prediction_table
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import check_intervals
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.protocols import HasNovelty, training_profile
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import read_blocks
from clcentroid.data.io.saving import save_blocks, write_arff, write_csv, writer_for
from clcentroid.data.io.verbatim import Transcript
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError
from clcentroid.files import check_outputs
from clcentroid.inspection.drift import Watch
from clcentroid.inspection.reasons import check_reasons
from clcentroid.scoring.thresholds import threshold_for

DATA = Flag("-T --test", "FILE", "the rows to predict, as ARFF, CSV or Parquet; -: standard input")
OUTPUT = Flag(
    "--output", "FILE", "write to this .csv or .arff file (default: CSV on standard output)"
)
DISTRIBUTION = Flag("-distribution --distribution", None, "add the probability of each class")
INTERVAL = Flag(
    "--interval",
    "P",
    "for a numeric class, add bounds that hold this share of the actual numbers, such as 0.9",
    float,
)
EXPLAIN = Flag("--explain", None, "add the deciding prototype and, for labels, its nearest rival")
NOVELTY = Flag(
    "--novelty", None, "add the share of training rows that are more typical than the row"
)
REASONS = Flag(
    "--reasons",
    "N",
    "add the N attributes that contribute most, with the row's values (default: none)",
    int,
)
CARRY = Flag("-p --attributes", "RANGE", "add these attributes, such as 1,3-5 or id,name")


def run(arguments: Arguments) -> None:
    model_path, source = arguments.required(LOAD), arguments.required(DATA)
    output = arguments.get(OUTPUT)
    check_outputs([output], [model_path, source])
    model = load_model(model_path)
    if DISTRIBUTION in arguments:
        require_nominal_class(model.header, DISTRIBUTION.name)
    if (coverage := arguments.get(INTERVAL)) is not None:
        check_intervals(model, coverage)
    if (reasons := arguments.get(REASONS)) is not None:
        check_reasons(model, reasons)
    if (threshold := arguments.get(THRESHOLD)) is not None:
        threshold = threshold_for(model.header, threshold)
    if NOVELTY in arguments and not isinstance(model, HasNovelty):
        raise ClcentroidError(f"{model.name} cannot tell novelty; cooperative can")
    transcript = Transcript(wanted := arguments.get(CARRY, "0"))
    is_arff, done = writer_for(output or "") is write_arff, 0
    watch = Watch(training_profile(model))

    def tables() -> Iterator[Instances]:
        nonlocal done
        for block in read_blocks(source, reading(arguments, model.header, transcript)):
            places = attribute_range(wanted, block.attribute_names(), block.source)
            copy = transcript.as_arff(block) if is_arff else transcript.as_csv(block)
            carried = [(copy.attributes[place], copy.columns[place]) for place in places]
            extras = DISTRIBUTION in arguments, EXPLAIN in arguments, carried
            yield prediction_table(
                model,
                block,
                *extras,
                first_row=done + 1,
                coverage=coverage,
                reason_count=reasons,
                threshold=threshold,
                novelty=NOVELTY in arguments,
            )
            watch.add(block)
            done += len(block)

    try:
        if output is None:
            write_csv(tables(), sys.stdout.buffer)
        else:
            save_blocks(tables(), output)
    except ClcentroidError as error:
        outcome = f"{output} was not written" if output else f"{done} rows were printed"
        raise ClcentroidError(f"{error}; {outcome}") from error
    watch.give_notice()


COMMAND = Command(
    "predict",
    "-l MODEL -T DATA [options]",
    "-l iris.model -T new.csv --output labels.csv",
    [
        LOAD,
        DATA,
        OUTPUT,
        THRESHOLD,
        DISTRIBUTION,
        INTERVAL,
        REASONS,
        NOVELTY,
        EXPLAIN,
        CARRY,
        *CSV_FLAGS,
    ],
    run,
)
