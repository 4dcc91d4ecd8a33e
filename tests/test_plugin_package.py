"""The example of docs/how-to/plugins.md, built and installed by pip as a package of its own."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import EXAMPLES, ROOT

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "how-to" / "plugins.md").read_text()


def test_the_documented_plugin(process):
    Path("class-means").mkdir()
    for name, text in re.findall(r"(?s)`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE):
        Path("class-means", name).write_text(text)
    install = ["pip", "install", "--quiet", "--no-deps", "--target", "site", "./class-means"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    Path("arff_data").symlink_to(EXAMPLES)

    def output(line):
        outcome = process(*shlex.split(line), PYTHONPATH=str(Path("site").resolve()))
        assert outcome.status == 0, (line, outcome)
        return outcome.out

    lines = re.findall(r"(?m)^\$ clcentroid (.*)", PAGE)
    listing, checks, help_text, report, _, shown = map(output, lines)
    assert re.search(r"means +The nearest class mean\. \[class-means\]", listing)
    assert "ok      can be saved and loaded" in checks
    assert re.search(r"-P, --power X +exponent of the distance \(default: 2\.0\)", help_text)
    assert " means," in output("train --help")
    correct = re.findall(r"Correctly Classified Instances +(\d+)", report)
    assert 130 < int(correct[-1]) < 150
    assert shown.startswith("Classifier: psbml --base means -- --power 1.0\n")

    output("train means -t arff_data/iris.arff -d means.model")
    rows = [
        row.split(",") for row in output("predict -l means.model -T arff_data/iris.arff").split()
    ]
    assert sum(actual == predicted for _, actual, predicted, _ in rows) > 130
    for model in ("means.model", "boosted.model"):
        process("show", model).refused("needs the classifier 'means'", "upgrade class-means")
