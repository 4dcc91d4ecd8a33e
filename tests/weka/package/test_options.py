"""Building and installing the package, and its options in Weka."""

import re

import pytest
from helpers import IRIS
from weka.package.harness import PATIENCE_SECONDS, QUICK, build, weka_class

from clcentroid.core.options import declared_options
from clcentroid.core.registry import classifier_class
from tools.weka.classes import JAVA_PACKAGE, OFFERED, TAKEN_FLAGS

pytestmark = pytest.mark.slow


def test_the_package_manager_lists_it(start_weka):
    with start_weka() as weka:
        words = "weka.core.WekaPackageManager\t-offline\t-list-packages\tinstalled\n"
        listing, _ = weka.java.communicate(words, PATIENCE_SECONDS)  # that class ends the JVM
    assert re.search(r"\tYes\tclcentroid: ", listing)


def test_the_windows_offer_the_classifiers(weka):
    ours = {name for name in weka.probe("choices").split() if name.startswith(JAVA_PACKAGE)}
    assert ours == set(map(weka_class, [*QUICK, "unruly"]))


@pytest.mark.parametrize("name", OFFERED)
def test_every_option_is_a_property_and_a_flag(weka, name):
    weka.create(name)
    rows = [line.split("\t") for line in weka.probe("properties").splitlines()]
    shown = {bean.lower(): (value, tip) for bean, value, tip in rows}
    weka.run(name, "-h")
    flags = re.findall(r"(?m)^-(\S+)", weka.errors.partition("Options specific to")[2])
    for option in declared_options(classifier_class(name)).values():
        value, tip = shown[option.name.replace("_", "")]
        assert value.lower() == str(option.default).lower()
        assert option.help in tip
        assert option.flags[0].lstrip("-") in flags


@pytest.mark.parametrize("name", OFFERED)
def test_wekas_checks_of_options_and_properties(weka, name):
    weka.create(name)
    report = weka.probe("check", *QUICK[name].split())
    assert re.findall(r"\.\.\.(.*)", report) == ["yes"] * 8, report


def test_a_copy_keeps_the_options(weka):
    weka.create("psbml", "-device cpu -jobs 2 " + QUICK["psbml"])
    before = weka.probe("options")
    assert before.startswith("-device cpu -jobs 2 -seed 1 -W sads -grid 2 -neighborhood L5 ")
    assert before.endswith(" -- -U -W naive-bayes -- -D")
    weka.probe("copy")
    assert weka.probe("options") == before
    assert "psbml is not trained yet" in weka.probe("predict", IRIS)


def test_the_build_knows_all_of_wekas_own_flags(weka):
    weka.run("sads", "-h")
    listed = set(re.findall(r"(?m)(?:^| or )-([\w-]+)", weka.errors))
    declared = declared_options(classifier_class("sads")).values()
    listed.add("z")  # which Weka always reads, but lists only for classifiers that write code
    assert listed - {option.flags[0].lstrip("-") for option in declared} == TAKEN_FLAGS


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--also", "clashing"], "the flag -toggle, which is taken in Weka"),
        (["--also", "singel"], "did you mean 'single'"),
        (["--weka-jar", "absent.jar"], "there is no absent.jar"),
    ],
)
def test_the_build_refuses(java, environment, tmp_path, words, cause):
    done = build(environment, "--output", tmp_path / "package.zip", *words)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "package.zip").exists()
