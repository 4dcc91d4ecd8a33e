"""Loading a table from a file of any supported format."""

import os
from importlib import resources
from pathlib import Path

from clcentroid.data.arff.reader import read_arff
from clcentroid.data.csv_reader import read_csv
from clcentroid.data.instances import Instances
from clcentroid.data.text import open_text
from clcentroid.errors import ClcentroidError, listed, quoted, require
from clcentroid.files import PathLike


def load(
    path: PathLike, class_attribute: str | int | None = None, *, like: Instances | None = None
) -> Instances:
    """Read an ARFF file, or a .csv or .tsv file, gzipped or not.

    The class is the last attribute unless `class_attribute` gives a name or a position from 0.
    A CSV file's columns take their types from the attributes of the same names in `like`, such
    as a model's header, instead of having them inferred.
    """
    require(path, str | os.PathLike, "the file to load")
    source = str(path)
    name = Path(source.lower().removesuffix(".gz"))
    with open_text(path) as stream:
        if name.suffix in (".csv", ".tsv"):
            known = (
                {attribute.name: attribute for attribute in like.attributes}
                if like is not None
                else {}
            )
            default = None if known else -1
            data = read_csv(
                stream, source, default if class_attribute is None else class_attribute, known
            )
            data.relationname = name.stem
        else:
            data = read_arff(stream, source)
    data.source = source
    if class_attribute is not None:
        return data.with_class(class_attribute)
    return data


def load_example(name: str) -> Instances:
    """One of the bundled data sets, such as "iris", "wdbc" or "penguins"."""
    files = {
        file.name.removesuffix(".arff"): file
        for file in resources.files("clcentroid.arff_data").iterdir()
        if file.name.endswith(".arff")
    }
    if name not in files:
        raise ClcentroidError(f"no example {quoted(name)}; there are {listed(sorted(files))}")
    with resources.as_file(files[name]) as path:
        return load(path)
