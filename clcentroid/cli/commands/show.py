import sys

from clcentroid.classifiers.contract.loading import load_model
from clcentroid.classifiers.flags import words_of
from clcentroid.cli.command import LOAD, Command
from clcentroid.data.formats.saving import write_csv
from clcentroid.errors import listed, quoted
from clcentroid.evaluation.experiments.store import is_store, stored_runs
from clcentroid.parsing import Arguments


def run(arguments: Arguments) -> None:
    path = arguments.names[0] if arguments.names else arguments.required(LOAD)
    if is_store(path):
        write_csv([stored_runs(path)], sys.stdout.buffer)
        return
    model = load_model(path)
    header, target = model.header, model.header.class_attribute
    print(f"Classifier: {' '.join(words_of(model))}")
    print(f"Trained on: {quoted(header.relationname)}, {header.num_attributes - 1} attributes")
    values = listed(target.values) if target.is_nominal else "numeric"
    print(f"Class:      {quoted(target.name)}: {values}")
    print(f"\n{model}".rstrip())


COMMAND = Command("show", "MODEL | -l MODEL | STORE", "iris.model", [LOAD], run, most_names=1)
