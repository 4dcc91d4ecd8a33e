from clcentroid.cli.command import LOAD, Command
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.core.registry import load_model
from clcentroid.files import check_outputs

OUTPUT = Flag("--output", "FILE", "the file to write")
FORMAT = Flag("--format", "FORMAT", "onnx, sql or c (default: as the file's name ends)")
DIALECT = Flag("--dialect", "DIALECT", "for SQL: sqlite, duckdb or postgres (default: sqlite)")
TABLE = Flag("--table", "NAME", "for SQL: the table to read, or SCHEMA.NAME (default: data)")
PREFIX = Flag("--prefix", "PREFIX", "for C: how the functions' names start (default: model_)")
THRESHOLD = Flag(
    "--threshold",
    "[LABEL=]P",
    "predict this class, or the second of two, from probability P on (default: the likeliest)",
)


def run(arguments: Arguments) -> None:
    source, output = arguments.required(LOAD), arguments.required(OUTPUT)
    check_outputs([output], [source])
    load_model(source).export(
        output,
        arguments.get(FORMAT),
        threshold=arguments.get(THRESHOLD),
        dialect=arguments.get(DIALECT),
        table=arguments.get(TABLE),
        prefix=arguments.get(PREFIX),
    )


COMMAND = Command(
    "export",
    "-l MODEL --output FILE [options]",
    "-l iris.model --output iris.sql --dialect duckdb --table flowers",
    [LOAD, OUTPUT, FORMAT, DIALECT, TABLE, PREFIX, THRESHOLD],
    run,
)
