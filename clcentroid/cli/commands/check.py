from clcentroid.cli.command import DEVICE, Command, chosen_classifier
from clcentroid.core.conformance import findings
from clcentroid.core.parsing import Arguments
from clcentroid.errors import ClcentroidError


def run(arguments: Arguments) -> None:
    model = chosen_classifier(arguments).make_copy(progress=False)
    failures = 0
    for check, problem in findings(model):
        print(f"FAILED  {check}: {problem}" if problem else f"ok      {check}", flush=True)
        failures += bool(problem)
    if failures:
        raise ClcentroidError(f"{model.name} fails {failures} checks")


COMMAND = Command("check", "NAME [options]", "{name}", [DEVICE], run, takes_classifier=True)
