from clcentroid.classifiers.contract import catalogue, registry
from clcentroid.cli.command import Command, classifier_help
from clcentroid.parsing import Arguments


def run(arguments: Arguments) -> None:
    if arguments.names:
        name = arguments.names[0].lower()
        print(f"{classifier_help(name)}\n\nexample: clcentroid evaluate {name} -t iris.arff")
        return
    names = registry.available()
    for name in names:
        package = catalogue.provider(name)
        origin = f" [{package}]" if package not in (None, "clcentroid") else ""
        print(f"{name:{max(map(len, names))}}  {registry.classifier_class(name).summary()}{origin}")


COMMAND = Command("list", "[NAME]", "stepwise", [], run, most_names=1)
