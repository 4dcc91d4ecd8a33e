import sys

from clcentroid.classifiers.model_file import load_model
from clcentroid.classifiers.prediction_table import prediction_table
from clcentroid.cli.command import LOAD, Command
from clcentroid.cli.parsing import Arguments, Flag
from clcentroid.data.loading import load
from clcentroid.data.ranges import attribute_range
from clcentroid.data.saving import save, write_csv
from clcentroid.files import check_outputs

DATA = Flag("-T --test", "FILE", "the rows to label, as ARFF or CSV")
OUTPUT = Flag(
    "--output", "FILE", "write to this .csv or .arff file (default: CSV on standard output)"
)
DISTRIBUTION = Flag("-distribution --distribution", None, "add the probability of each class")
EXPLAIN = Flag("--explain", None, "add the deciding prototype, and the nearest of another class")
CARRY = Flag("-p --attributes", "RANGE", "add these attributes, such as 1,3-5 or id,name")


def run(arguments: Arguments) -> None:
    model_path, source, output = (
        arguments.required(LOAD),
        arguments.required(DATA),
        arguments.get(OUTPUT),
    )
    check_outputs([output], [model_path, source])
    model = load_model(model_path)
    data = load(source, like=model.header)
    carried = attribute_range(arguments.get(CARRY, "0"), data.attribute_names(), source)
    table = prediction_table(model, data, DISTRIBUTION in arguments, EXPLAIN in arguments, carried)
    if output is None:
        write_csv(table, sys.stdout.buffer)
    else:
        save(table, output)


COMMAND = Command(
    "predict",
    "-l MODEL -T DATA [options]",
    "-l iris.model -T new.csv --output labels.csv",
    [LOAD, DATA, OUTPUT, DISTRIBUTION, EXPLAIN, CARRY],
    run,
)
