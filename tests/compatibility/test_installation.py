"""What release 2a4a8bf installed, and the imports that it documented."""

import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from clcentroid.core.migrations import MOVED

PUBLIC = {
    "clcentroid": """Attribute BaseOption Capabilities Classifier ClcentroidError Composite
        Evaluation Instances Option State available check_classifier child_seed compare create
        load load_example load_model register save""",
    "clcentroid.plots": "confusion history profiles regions roc save",
    "clcentroid.sklearn": """CooperativeClassifier Estimator J48Classifier MadsClassifier
        NaiveBayesClassifier PsbmlClassifier SadsClassifier SingleCentroidClassifier
        StepwiseClassifier SvmClassifier""",
}

WITH_OLD_ENTRY_POINTS = """
from importlib.metadata import entry_points
import clcentroid
from clcentroid.sklearn import SvmClassifier

print(entry_points(group="clcentroid.classifiers")["svm"].module)
print(*clcentroid.available())
SvmClassifier().fit([[0], [1]], [0, 1]).model_.save("m.model")  # must find its name by its class
print(clcentroid.load_model("m.model").name)
entry_points(group="console_scripts")["clcentroid"].load()
"""


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names_are_there(module):
    assert all(callable(getattr(import_module(module), name)) for name in PUBLIC[module].split())


@pytest.mark.parametrize("module", MOVED)
def test_a_moved_module_leads_somewhere(module):
    import_module(module)
    import_module(MOVED[module])


def test_an_editable_install_works_without_installing_again():
    (folder := Path("clcentroid-0.1.0.dist-info")).mkdir()  # found first, in the working folder
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: clcentroid\nVersion: 0.1.0\n")
    shutil.copy(Path(__file__).with_name("saved") / "entry_points.txt", folder)
    output = subprocess.check_output([sys.executable, "-c", WITH_OLD_ENTRY_POINTS], text=True)
    assert output.splitlines() == [
        "clcentroid.classifiers.svm",
        "cooperative j48 mads naive-bayes psbml sads single stepwise svm",
        "svm",
    ]
