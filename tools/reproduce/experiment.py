"""Which runs the reproduction makes."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.evaluation.experiments.comparison import Comparison

_QUICK_SETS = ["iris", "banknote", "haberman", "tae"]


@dataclass(frozen=True)
class Experiment:
    folder: Path
    only: list[str]
    quick: bool
    runs: int
    store: Path
    jobs: int
    device: str | None

    def data_sets(self, names: Iterable[str]) -> Iterator[tuple[str, Instances]]:
        for name in names:
            if name in (self.only or (_QUICK_SETS if self.quick else [name])):
                if (path := self.folder / f"{name}.arff.gz").exists():
                    yield name, clcentroid.load(path)
                else:
                    print(f"{path} is absent, so its row is left out", file=sys.stderr)

    def compare(self, classifiers: list[str], name: str, data: Instances, runs: int) -> Comparison:
        comparison = clcentroid.compare(
            classifiers,
            {name: data},
            runs=runs,
            store=self.store,
            jobs=self.jobs if runs > 1 else 1,  # the first run is the timed one
            device=self.device,
            progress=sys.stderr.isatty(),
        )
        for result in comparison.results:
            if result.error is not None:
                raise ClcentroidError(f"{result.classifier} failed on {name}: {result.error}")
        return comparison
