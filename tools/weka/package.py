"""Compiling the classes, and packing them as Weka's package manager wants."""

import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from datetime import date
from importlib.metadata import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from clcentroid import ClcentroidError
from clcentroid.files import atomic_write
from tools.weka.classes import JAVA_PACKAGE, java_class, java_name

_SOURCES = Path(__file__).with_name("java")


def build_package(weka_jar: Path, output: Path, names: Iterable[str]) -> None:
    if not weka_jar.is_file():
        raise ClcentroidError(f"there is no {weka_jar}; give --weka-jar, or run tools/fetch-weka")
    if not shutil.which("javac"):
        raise ClcentroidError("building needs javac: install a JDK, version 11 or later")
    with TemporaryDirectory() as temporary:
        sources, classes = Path(temporary, "src"), Path(temporary, "classes")
        shutil.copytree(_SOURCES, sources)
        for name in names:
            (sources / f"{java_name(name)}.java").write_text(java_class(name), "utf-8")
        _compile(sources, classes, weka_jar)
        classes.joinpath(*JAVA_PACKAGE.split("."), "build.properties").write_text(
            _properties({"python": sys.executable}), "utf-8"
        )
        jar = shutil.make_archive(str(classes), "zip", classes)

        output.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(output) as stream, zipfile.ZipFile(stream, "w") as package:
            package.write(jar, "clcentroid.jar")
            package.writestr("Description.props", _properties(_description()))
            package.writestr(  # puts the classes into the lists of Weka's windows
                "GenericPropertiesCreator.props",
                _properties({"weka.classifiers.Classifier": JAVA_PACKAGE}),
            )
            for source in sorted(sources.iterdir()):
                package.write(source, f"src/{source.name}")


def _compile(sources: Path, classes: Path, weka_jar: Path) -> None:
    # Release 8, so that the package runs on every Java that Weka runs on.
    options = ["--release", "8", "-Xlint:-options", "-proc:none", "-encoding", "UTF-8"]
    options.append("-J-XX:TieredStopAtLevel=1")  # javac is done before optimising it would pay
    done = subprocess.run(
        ["javac", *options, "-cp", weka_jar, "-d", classes, *sources.iterdir()],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise ClcentroidError(f"javac cannot compile against {weka_jar}:\n{done.stderr}")


def _description() -> dict[str, str]:
    project = metadata("clcentroid")
    return {
        "PackageName": "clcentroid",
        "Version": project["Version"],
        "Date": date.today().isoformat(),
        "Title": project["Summary"],
        "Category": "Classification",
        "Author": "The clcentroid project",
        "Maintainer": "The clcentroid project",
        "License": "GPL 3.0",
        "Description": "Runs the classifiers of clcentroid in a local Python process.",
        "Depends": "weka (>=3.8.0)",
    }


def _properties(values: dict[str, str]) -> str:
    lines = (f"{key}={value}\n" for key, value in values.items())
    return "".join(lines).replace("\\", "\\\\")
