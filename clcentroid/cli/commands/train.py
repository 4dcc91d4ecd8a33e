from clcentroid.cli.command import RUNNING, SAVE, TRAIN, Command, chosen_classifier
from clcentroid.cli.flags import READING, keyed_data, reading
from clcentroid.core.classifier import Classifier, check_savable
from clcentroid.core.file_training import train_on_file
from clcentroid.core.parsing import Arguments, Flag
from clcentroid.errors import log, quoted
from clcentroid.files import check_outputs

MEMORY = Flag(
    "--memory",
    "SIZE",
    "keep within so much, such as 1G, by reading a large file in blocks (default: no limit)",
)


def run(arguments: Arguments) -> None:
    model = chosen_classifier(arguments)
    source, target = arguments.required(TRAIN), arguments.required(SAVE)
    check_savable(model)
    check_outputs([target], [source, *arguments.classifier_words])
    if MEMORY in arguments:
        rows = train_on_file(model, source, reading(arguments), arguments.get(MEMORY))
    else:
        data = keyed_data(source, arguments, model)[0]
        model.build_classifier(data)
        rows = len(data)
    save_with_notice(model, target, f"rows: {rows}")


def save_with_notice(model: Classifier, target: str, rows: str) -> None:
    model.save(target)
    sizes = "".join(f", {k.replace('_', ' ')}: {v:g}" for k, v in model.measures().items())
    name = quoted(model.header.class_attribute.name)
    log.info("saved %s (class: %s, %s%s)", target, name, rows, sizes)


COMMAND = Command(
    "train",
    "NAME -t TRAIN -d MODEL [options]",
    "{name} -t iris.arff -d iris.model",
    [TRAIN, SAVE, *READING, MEMORY, *RUNNING],
    run,
    takes_classifier=True,
)
