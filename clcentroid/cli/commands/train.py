from clcentroid.classifiers.contract.base import check_savable
from clcentroid.cli.command import RUNNING, SAVE, TRAIN, Command, chosen_classifier
from clcentroid.cli.reading import READING, training_data
from clcentroid.errors import log, quoted
from clcentroid.files import check_outputs
from clcentroid.parsing import Arguments


def run(arguments: Arguments) -> None:
    model = chosen_classifier(arguments)
    source, target = arguments.required(TRAIN), arguments.required(SAVE)
    check_savable(model)
    check_outputs([target], [source, *arguments.classifier_words])
    data, _ = training_data(source, arguments)
    model.build_classifier(data).save(target)
    sizes = "".join(f", {k.replace('_', ' ')}: {v:g}" for k, v in model.measures().items())
    name = quoted(data.class_attribute.name)
    log.info("saved %s (class: %s, rows: %d%s)", target, name, len(data), sizes)


COMMAND = Command(
    "train",
    "NAME -t TRAIN -d MODEL [options]",
    "{name} -t iris.arff -d iris.model",
    [TRAIN, SAVE, *READING, *RUNNING],
    run,
    takes_classifier=True,
)
