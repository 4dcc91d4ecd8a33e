from clcentroid.cli.command import LOAD, QUIET, Command
from clcentroid.cli.flags import CSV_FLAGS, reading
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.registry import load_model
from clcentroid.data.io.loading import load_all
from clcentroid.files import check_outputs

OUTPUT = Flag("--output", "FILE", "write to this .html file")
TEST = Flag("-T --test", "FILE", "rows with their class, to measure how good the model is")
LABEL = Flag(
    "--label", "LABEL", "the class that effects and thresholds are about (default: second of two)"
)
COSTS = Flag("-m --costs", "FILE", "a cost matrix, with a row for each actual class")


def run(arguments: Arguments) -> None:
    model_path, output = arguments.required(LOAD), arguments.required(OUTPUT)
    source, costs = arguments.get(TEST), arguments.get(COSTS)

    from clcentroid.report import page  # late, so that the help needs no Jinja2

    page.check_name(output)
    check_outputs([output], [model_path, source, costs])
    model = load_model(model_path)
    test = None if source is None else load_all(source, reading(arguments, model.header))
    page.save(model, output, test, label=arguments.get(LABEL), cost_matrix=costs)


COMMAND = Command(
    "report",
    "-l MODEL [-T TEST] --output FILE",
    "-l iris.model -T test.arff --output report.html",
    [LOAD, OUTPUT, TEST, LABEL, COSTS, *CSV_FLAGS, QUIET],
    run,
)
