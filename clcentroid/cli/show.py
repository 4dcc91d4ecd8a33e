from clcentroid.classifiers.base import Classifier
from clcentroid.classifiers.model_file import load_model
from clcentroid.classifiers.options import declared_options
from clcentroid.cli.command import LOAD, Command
from clcentroid.cli.parsing import Arguments
from clcentroid.errors import listed, quoted


def run(arguments: Arguments) -> None:
    model = load_model(arguments.names[0] if arguments.names else arguments.required(LOAD))
    header, target = model.header, model.header.class_attribute
    print(f"Classifier: {' '.join([model.name, *_flags(model)])}")
    print(f"Trained on: {quoted(header.relationname)}, {header.num_attributes - 1} attributes")
    print(f"Class:      {quoted(target.name)}: {listed(target.values)}")
    print(f"\n{model}".rstrip())


def _flags(model: Classifier) -> list[str]:
    """The options that differ from the defaults, as they would be typed."""
    words, base_words = [], []
    for name, option in declared_options(type(model)).items():
        value = getattr(model, name)
        if isinstance(value, Classifier):
            base_words, value = _flags(value), value.name
        if value != option.default:
            words += [option.flags[-1]] if option.is_switch else [option.flags[-1], str(value)]
    return [*words, "--", *base_words] if base_words else words


COMMAND = Command("show", "MODEL | -l MODEL", "iris.model", [LOAD], run, most_names=1)
