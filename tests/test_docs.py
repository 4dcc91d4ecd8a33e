"""The examples in the manual run."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest
from helpers import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    return re.findall(r"(?m)^clcentroid (.*)", "".join(blocks(page, "sh")))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) or blocks(p, "python")], ids=lambda p: p.name
)
def test_examples(page, cli, monkeypatch):
    Path("arff_data").symlink_to(EXAMPLES)
    for line in commands(page):
        outcome = cli(*shlex.split(line, comments=True))
        assert outcome.status == 0, (line, outcome.err)
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # so that its classes can be pickled
    exec("\n".join(blocks(page, "python")), vars(module))


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
