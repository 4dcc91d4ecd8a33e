from clcentroid.cli.command import Command, classifier_help
from clcentroid.core import catalogue, registry
from clcentroid.core.classifier import class_kinds
from clcentroid.core.parsing import Arguments


def run(arguments: Arguments) -> None:
    if arguments.names:
        name = arguments.names[0].lower()
        data = "diabetes" if class_kinds(registry.classifier_class(name)) == "numeric" else "iris"
        print(f"{classifier_help(name)}\n\nexample: clcentroid evaluate {name} -t {data}.arff")
        return
    names = registry.available()
    for name in names:
        package = catalogue.provider(name)
        origin = f" [{package}]" if package not in (None, "clcentroid") else ""
        classifier = registry.classifier_class(name)
        kinds = class_kinds(classifier)
        note = "" if kinds == "nominal" else f" For a {kinds} class."
        print(f"{name:{max(map(len, names))}}  {classifier.summary()}{note}{origin}")


COMMAND = Command("list", "[NAME]", "stepwise", [], run, most_names=1)
