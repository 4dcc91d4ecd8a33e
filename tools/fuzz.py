"""Coverage-guided fuzzing with atheris. Only a ClcentroidError may come of any input.

python -m tools.fuzz arff|csv|model [libFuzzer's flags, such as -max_total_time=60]
"""

import contextlib
import io
import json
import logging
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["clcentroid"]):
    import clcentroid
    from clcentroid import ClcentroidError, Instances
    from clcentroid.cli.predict import DISTRIBUTION, answers, joined
    from clcentroid.data.columns.attribute import missing_column
    from clcentroid.data.io.saving import write_arff

    clcentroid.available()
    clcentroid.load_example("iris")

MODELS = sorted(Path("tests/models/saved").glob("*.model"))
SEEDS = {
    "arff": [
        b"@relation r\n@attribute x real\n@attribute 'c c' {a,'b,b'}\n@data\n1,a,{2}\n?,'b,b'\n",
        b"%n\n@relation r\n@attribute t date 'yyyy-MM-dd HH:mm z'\n@attribute s string\n@data\n"
        b"'2020-01-02 03:04 CET',\"x\\ty\"\n{1 z},{0.5}\n",
        b"@relation r\n@attribute b relational\n@attribute x integer [0,1]\n@end b\n"
        b"@attribute c {a}\n@outputs c\n@data\n'1\\n2',a\n",
    ],
    "csv": [
        b'Title\n\nx;"k k";t;c\n1.234,5;"a\n""b";2020-01-02;1\n-;NA;;2.0\nTotal;;;\n',
        b",x,c\n1,2,a\n",
    ],
    "model": [bytes([number]) * 24 for number in range(len(MODELS))],
}
_ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    7,
    10**6,
    10**30,
    0.5,
    float("nan"),
    "",
    "x",
    [],
    [0],
    {},
]
_ODD_VALUES += ["<f2", "|u1", "<i8", "<f8", "date", "string", "nominal", "j48", "psbml", "\ud800"]


def read_table(content: bytes, path: Path) -> None:
    path.write_bytes(content)
    with contextlib.suppress(ClcentroidError):
        write_arff([clcentroid.load(path)], io.BytesIO())


def read_model(content: bytes, path: Path) -> None:
    """The bytes direct edits of a sound model, as random ones would only fail its checksum."""
    choose = atheris.FuzzedDataProvider(content).ConsumeIntInRange
    model_path = MODELS[choose(0, len(MODELS) - 1)]
    with zipfile.ZipFile(model_path) as archive:
        document = json.loads(archive.read("model.json"))
        arrays = bytearray(archive.read("arrays.bin"))
    for _ in range(choose(0, 2)):
        holder, key = (places := list(_places(document)))[choose(0, len(places) - 1)]
        holder[key] = json.loads(json.dumps(_ODD_VALUES[choose(0, len(_ODD_VALUES) - 1)]))
    for _ in range(choose(0, 3)):
        arrays[choose(0, len(arrays) - 1)] = choose(0, 255)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)
    whole = bytearray(packed.getvalue())
    if choose(0, 7) == 7:
        whole[-choose(1, 150)] = choose(0, 255)  # the archive's directory
    path.write_bytes(whole)

    with contextlib.suppress(ClcentroidError):
        model = clcentroid.load_model(path)
        attributes = model.header.attributes
        columns = [
            [*missing_column(a, 1), *([0, a.num_values - 1] if a.values else [-1, -1])]
            for a in attributes
        ]
        rows = Instances(attributes, columns)
        str(model).encode(), model.measures()
        write_arff([joined(answers(model, rows, {DISTRIBUTION: True}))], io.BytesIO())
        model.explain(rows)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def main() -> None:
    kind, *flags = sys.argv[1:] or [""]
    if kind not in SEEDS:
        sys.exit(__doc__)
    logging.disable()
    warnings.simplefilter("ignore")
    corpus = Path("build/fuzz", kind)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[kind]):
        (corpus / f"seed-{number}").write_bytes(seed)
    path = Path(tempfile.mkdtemp(dir=corpus.parent), f"input.{kind}")
    target = read_model if kind == "model" else read_table
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", "-max_len=600", *flags],
        lambda content: target(content, path),
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
