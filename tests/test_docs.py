"""The manual's examples run, the output that it shows is real, and its links resolve.

`UPDATE_DOCS=1 pytest tests/test_docs.py` rewrites the shown output and pictures from fresh runs.
docs/contributing.md says which blocks of a page are run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from helpers import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SLOW_PAGES = {
    "docs/reference/command-line.md",
    "docs/how-to/cooperative.md",
    "docs/how-to/decisions.md",
    "docs/how-to/deploy.md",
    "docs/how-to/experiments.md",
    "docs/how-to/large-tables.md",
    "docs/how-to/plots.md",
    "docs/how-to/regression.md",
    "docs/how-to/review.md",
    "docs/how-to/sklearn.md",
    "docs/how-to/update.md",
    "docs/how-to/validation.md",
}
BLOCK = re.compile(r"(?ms)^```(?P<kind>[^\n]*)\n(?P<body>.*?)^```$")
NAMED_FILE = re.compile(r"(?s)`([\w.]+)`:\n\n```(?:csv|c)\n(.*?)```")
RUNNABLE = re.compile(r"(?m)^(clcentroid |```python$|```\w+ checked$)")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def without_times(text):
    return re.sub(r"(?m)^(Time taken .*: )[\d.]+ seconds$", r"\1", text)


@pytest.fixture
def run_block(cli, capsys, monkeypatch):
    """Runs a fenced block, and returns it with the output that it ought to show."""
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # so that its classes can be pickled

    def command(line):
        program, *words = shlex.split(line, comments=True)
        if program == "gcc" or program.startswith("./"):
            return subprocess.check_output([program, *words], text=True)
        assert program == "clcentroid", line
        outcome = cli(*words)
        assert outcome.status == 0, (line, outcome.err)
        notices = re.sub(r"clcentroid: training on .*\n", "", outcome.err)  # names this machine
        return notices + outcome.out

    def statement(line):
        capsys.readouterr()
        exec(compile(line, "example", "single"), vars(module))
        return capsys.readouterr().out

    transcripts = {"console checked": ("$ ", command), "pycon checked": (">>> ", statement)}

    def run(block):
        kind, lines = block["kind"], block["body"].splitlines()
        if kind.endswith("checked"):
            prompt, answer = transcripts[kind]
            typed = [line for line in lines if line.startswith(prompt)]
            shown = "".join(f"{line}\n{answer(line.removeprefix(prompt))}" for line in typed)
            return "\n".join([f"```{kind}", *map(str.rstrip, shown.rstrip().splitlines()), "```"])
        if kind == "python":
            exec(block["body"], vars(module))
        if kind == "sh":
            for line in lines:
                if line.startswith("clcentroid "):
                    command(line)
        return block[0]

    return run


def runnable_pages():
    """An update rewrites the slow pages too."""
    for page in PAGES:
        if RUNNABLE.search(page.read_text("utf-8")):
            is_default = name_of(page) not in SLOW_PAGES or os.environ.get("UPDATE_DOCS")
            yield pytest.param(page, marks=() if is_default else pytest.mark.slow, id=name_of(page))


@pytest.mark.parametrize("page", list(runnable_pages()))
def test_examples(page, run_block):
    shown = page.read_text("utf-8")
    shutil.copytree(EXAMPLES, "arff_data")
    for name, content in NAMED_FILE.findall(shown):
        Path(name).write_text(content, "utf-8")

    real = BLOCK.sub(run_block, shown)

    if not os.environ.get("UPDATE_DOCS"):
        assert without_times(shown) == without_times(real), "UPDATE_DOCS=1 rewrites the page"
        return
    if without_times(shown) != without_times(real):
        page.write_text(real, "utf-8")
    for target in re.findall(r"!\[[^\]]*\]\(([^)]+)\)", shown):
        if (drawn := Path(Path(target).name)).exists():
            shutil.copyfile(drawn, page.parent / target)


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """The file and the anchor, which may be empty, of each link within the project."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), file


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} <= {file for file, _ in links(readme)}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_code_that_a_page_names_exists(page):
    for name in re.findall(r"`((?:clcentroid|kernels|tests|tools)/[\w./-]+)`", prose(page)):
        assert (ROOT / name).exists()


def test_pages_that_the_code_names_exist():
    for folder in ("clcentroid", "kernels", "tests", "tools"):
        for source in (ROOT / folder).rglob("*"):
            if source.suffix in (".py", ".cl", ".java"):
                for name in re.findall(r"docs/[\w/-]+\.md", source.read_text("utf-8")):
                    assert (ROOT / name).exists(), source
