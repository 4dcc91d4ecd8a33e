"""What a user meets first: help, suggestions, the version, and missing extras."""

import re
import shlex
import sys
import tomllib
from importlib import import_module, resources

import pytest
from helpers import ROOT

from clcentroid import ClcentroidError
from clcentroid.cli.main import VERBS, command_of
from clcentroid.core.catalogue import known_names
from clcentroid.core.flags import configured
from clcentroid.core.options import declared_options
from clcentroid.core.registry import classifier_class

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

# Flags with a value but no default: they name a file, or ask for something that is otherwise off.
WITHOUT_DEFAULT = {"FILE", "FILE...", "MODEL", "RANGE", "P", '"FORMAT ..."'}


def entries(text):
    """Each flag's line of help, unwrapped."""
    return [" ".join(entry.split()) for entry in re.findall(r"(?m)^  -.*(?:\n   .*)*", text)]


def parsed_example(text):
    (example,) = re.findall(r"(?m)^example: clcentroid (.*)", text)
    verb, *words = shlex.split(example)
    command = command_of(verb)
    arguments = command.parse(words)
    if command.takes_classifier:
        configured(arguments.names[0], arguments)
    return verb, arguments.names


@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_s_help_gives_defaults_and_a_valid_example(cli, verb):
    assert f"\n  {verb} " in cli("--help").out
    outcome = cli(verb, "--help")
    assert outcome == cli("help", verb)
    assert parsed_example(outcome.out)[0] == verb
    for flag in command_of(verb).flags:
        start = f"{', '.join(flag.spellings.split())} "
        (entry,) = (entry for entry in entries(outcome.out) if entry.startswith(start))
        assert "(default: " in entry or flag.value in {None, *WITHOUT_DEFAULT}, entry


@pytest.mark.parametrize("name", known_names())
@pytest.mark.parametrize("line", ["list {}", "train {} --help", "evaluate {} -h", "check {} -h"])
def test_a_classifier_s_help_gives_defaults_and_a_valid_example(cli, line, name):
    text = cli(*line.format(name).split()).out
    assert parsed_example(text)[1] == [name]
    for option in declared_options(classifier_class(name)).values():
        (entry,) = (e for e in entries(text) if e.startswith(f"{', '.join(option.flags)} "))
        assert option.help in entry
        default = "none" if option.default == "" else option.default
        assert option.is_switch or entry.endswith(f"(default: {default})")


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        *((f"{verb}e", verb) for verb in VERBS),
        *((f"list {name[:-1]}", name) for name in known_names()),
        ("evaluate stepwize --help", "stepwise"),
        ("evaluate psbml -W naivebayes", "naive-bayes"),
        ("plot roc --ouput a.png", "--output"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(cli, line, meant):
    cli(*line.split()).refused(f"did you mean '{meant}'")


def test_the_version(cli):
    assert cli("--version") == (0, f"clcentroid {PROJECT['version']}\n", "")


def test_the_package_says_that_it_is_typed():
    assert resources.files("clcentroid").joinpath("py.typed").is_file()


@pytest.fixture
def without_extras(monkeypatch):
    for name in list(sys.modules):
        if name.startswith(("clcentroid.plots", "clcentroid.sklearn")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("clcentroid.plots", raising=False)
    for name in ("matplotlib", "sklearn.base"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.usefixtures("without_extras")
@pytest.mark.parametrize(("module", "extra"), [("plots", "plot"), ("sklearn", "sklearn")])
def test_a_missing_extra_gives_the_command_that_installs_it(module, extra):
    assert extra in PROJECT["optional-dependencies"]
    with pytest.raises(ImportError, match=re.escape(f'pip install ".[{extra}]"')) as caught:
        import_module(f"clcentroid.{module}")
    assert isinstance(caught.value, ClcentroidError)


@pytest.mark.usefixtures("without_extras")
def test_plot_without_matplotlib(cli):
    assert cli("plot", "--help").status == 0
    cli("plot", "history", "-l", "m.model", "--output", "a.png").refused('pip install ".[plot]"')
