"""Turn files from the UCI Machine Learning Repository into the benchmarks' data folder."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import clcentroid
from clcentroid import ClcentroidError, Instances


class Source(NamedTuple):
    """Columns count from 1. Those with letters are nominal without being named."""

    files: str
    rows: int  # once converted
    class_column: int = 0  # 0 is the last
    nominal: str = "0"
    ignore: str = "0"
    complete_rows_only: bool = False


SOURCES = {
    "iris": Source("iris.data", 150),
    "breast-cancer": Source(
        "breast-cancer-wisconsin.data", 683, ignore="1", complete_rows_only=True
    ),
    "wdbc": Source("wdbc.data", 569, class_column=2, ignore="1"),
    "banknote": Source("data_banknote_authentication.txt", 1372),
    "spectf": Source("SPECTF.train SPECTF.test", 267, class_column=1),
    "haberman": Source("haberman.data", 306),
    "balance": Source("balance-scale.data", 625, class_column=1),
    "tae": Source("tae.data", 151, nominal="1-4"),
    "hepatitis": Source("hepatitis.data", 80, 1, "3-14,20", complete_rows_only=True),
    "heart": Source("heart.dat", 270, nominal="2,3,6,7,9,11,13"),
    "australian": Source("australian.dat", 690, nominal="1,4-6,8,9,11,12"),
    "credit-approval": Source("crx.data", 653, complete_rows_only=True),
    "abalone": Source("abalone.data", 4177),
    "magic": Source("magic04.data", 19_020),
    "shuttle": Source("shuttle.trn", 43_500),
    "skin": Source("Skin_NonSkin.txt", 245_057),
    "letter": Source("letter-recognition.data", 20_000, class_column=1),
    "chess": Source("kr-vs-kp.data", 3196),
    "spam": Source("spambase.data", 4601),
    "pendigits": Source("pendigits.tra pendigits.tes", 10_992),
    "adult": Source("adult.data", 32_561),
}


def convert(name: str, files: list[Path]) -> Instances:
    source = SOURCES[name]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, source.files.split()[0])
        joined.write_bytes(b"\n".join(file.read_bytes().rstrip(b"\r\n\x1a") for file in files))
        data = clcentroid.load(
            joined,
            source.class_column - 1,
            ignore=source.ignore,
            nominal=source.nominal,
            decimal=".",
            header_line=0,
        )
    data = data.select([*data.predictors, data.class_index])
    if source.complete_rows_only:
        data = data[~np.isnan(data.to_numpy()).any(axis=1)]
    if len(data) != source.rows:
        raise ClcentroidError(f"{source.files} gives {len(data)} rows instead of {source.rows}")
    data.relationname = name
    return data


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m tools.reproduce.prepare", description=__doc__)
    parser.add_argument("downloads", type=Path, help="the unpacked files, in any subfolders")
    parser.add_argument("data", type=Path, help="the folder to write")
    arguments = parser.parse_args(words)

    present = {path.name: path for path in sorted(arguments.downloads.rglob("*")) if path.is_file()}
    arguments.data.mkdir(parents=True, exist_ok=True)
    written = faults = 0
    for name, source in SOURCES.items():
        if absent := [file for file in source.files.split() if file not in present]:
            print(f"{name}: needs {' and '.join(absent)}")
            continue
        try:
            data = convert(name, [present[file] for file in source.files.split()])
            clcentroid.save(data, arguments.data / f"{name}.arff.gz")
            print(f"{name}: {len(data)} rows")
            written += 1
        except ClcentroidError as error:
            print(f"{name}: {error}", file=sys.stderr)
            faults += 1
    return 2 if faults or not written else 0


if __name__ == "__main__":
    sys.exit(main())
