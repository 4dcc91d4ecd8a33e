"""A user's subclass of `cooperative`, whose pickles hold that classifier's private parts.

Run by release c77c2be, `python -m compatibility.release_subclass subclass.zip` wrote the archive
in saved/. That archive must open for good, so never write it again.
"""

import json
import pickle
import sys
import zipfile

from compatibility.release_c77c2be import NUMBERS, REVIEWS, SMALL, TRAIN, observed

import clcentroid


class Mine(type(clcentroid.create("cooperative"))):
    """The same, under another name."""


def models():
    yield "classes", Mine(**SMALL).build_classifier(TRAIN)
    yield "number", Mine(**SMALL, loss="poisson").build_classifier(NUMBERS)
    reviews = clcentroid.Instances.from_frame(REVIEWS, "liked", text=["review"])
    yield "text", Mine(**SMALL).build_classifier(reviews)
    yield "base", clcentroid.create("sads", base=Mine(**SMALL)).build_classifier(TRAIN)


def write(path):
    expected = {}
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, model in models():
            expected[f"subclass-{name}.pickle"] = observed(name, model)
            archive.writestr(f"subclass-{name}.pickle", pickle.dumps(model))
        archive.writestr("subclass.json", json.dumps(expected))


if __name__ == "__main__":
    from compatibility import release_subclass  # so that the pickles name the class by this module

    release_subclass.write(sys.argv[1])
