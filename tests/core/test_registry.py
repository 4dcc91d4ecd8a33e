from pathlib import Path

import pytest
from helpers import IRIS, ROOT, Majority

import clcentroid
from clcentroid import ClcentroidError, Option


def install(package, entry, source=""):
    """What pip would leave in site-packages, here in the working folder."""
    folder = Path(f"{package}-1.0.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(f"[clcentroid.classifiers]\n{entry}\n")
    Path(f"{package}.py").write_text(source)


def test_plugins_load_beside_broken_ones(process, cli):
    install("good", "Majority = helpers:Majority")
    install("broken", "wreck = broken:Wreck", "import not_installed")
    install("greedy", "single = greedy:Other")
    path = {"PYTHONPATH": str(ROOT / "tests")}

    listing = process("list", **path)
    assert listing.status == 0
    assert "Always the class shares of the training data. [good]" in listing.out
    assert "One centroid per class" in listing.out
    assert "'wreck' of package broken cannot be loaded: ModuleNotFoundError" in listing.err
    assert "'single' of package greedy is ignored" in listing.err

    process("train", "wreck", "-t", IRIS, "-d", "m.model", **path).refused("not_installed")
    assert process("train", "majority", "-Z", "1", "-t", IRIS, "-d", "m.model", **path).status == 0
    cli("show", "m.model").refused("needs the classifier 'majority'", "install or upgrade good")


def test_registering_in_process():
    clcentroid.register("Mine", Majority)
    assert {"mine", "single", "stepwise"} <= set(clcentroid.available())
    assert clcentroid.create("MINE", smoothing=2).name == "mine"


@pytest.mark.parametrize(
    ("name", "members", "message"),
    [
        ("single", {}, "taken by an installed classifier"),
        ("two words", {}, "cannot name a classifier"),
        ("mine", {"trees": Option(1, "", flag="-t")}, "flag -t, which is taken"),
        ("mine", {"other": Option(1, "", flag="-Z")}, "flag -Z, which is taken"),
        ("mine", {"device": Option("", "")}, "flag --device"),
        ("mine", {"predict": Option(1, "")}, "hides a member"),
    ],
)
def test_clashes_are_refused(name, members, message):
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.register(name, type("Mine", (Majority,), members))


def test_unknown_names():
    with pytest.raises(ClcentroidError, match="did you mean 'stepwise'"):
        clcentroid.create("stepwize")
