"""Novelty and notices of shifts on ordinary test rows, and on rows with one attribute spoiled.

Neither depends much on the model, so it is trained with the effort fast.
"""

from collections.abc import Iterator

import numpy as np

from clcentroid import Instances
from clcentroid.data.columns.attribute import missing_column
from clcentroid.data.table.sparse import with_column
from clcentroid.inspection.drift import Watch
from clcentroid.inspection.profile import Profile
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import SET_ASIDE, tables

_SMALL_TABLE, _SMALL_TABLES = 100, 5
_FILE_ROWS = (10, 20, 50, 200, 1000)
_MOST_SPOILED = 25  # attributes of a table


def run(setup: Setup) -> None:
    print_header(
        *("Table", "novelty above 0.99, %", f"trained on {_SMALL_TABLE} rows"),
        *("ordinary files with a notice", "found: × 1000", "÷ 1000", "× 2.2", "a third missing"),
    )
    for kind in ("cls", "reg"):
        for (name, _, train, test), *_ in tables(setup, kind):
            if name not in SET_ASIDE:
                print_row(name, *_measured(setup, train, test))


def _measured(setup: Setup, train: Instances, test: Instances) -> Iterator[float | str]:
    random = np.random.default_rng(1)
    small = random.permutation(len(train))[: _SMALL_TABLE * _SMALL_TABLES]
    parts = [train, *(train[rows] for rows in np.split(small, _SMALL_TABLES))]
    models = [setup.trained("cooperative", part, effort="fast") for part in parts]
    rates = [100 * float((model.novelty(test) > 0.99).mean()) for model in models]
    yield from (rates[0], float(np.mean(rates[1:])))

    profiles = [model.training_profile() for model in models]
    files = [[test[random.permutation(len(test))[:rows]]] for rows in _FILE_ROWS * 8]
    for index in [*test.predictors[:4], test.class_index]:  # sorted, and read in blocks
        files.append([test[rows] for rows in np.array_split(test.columns[index].argsort(), 10)])
    alarms = [bool(_shifts(profile, blocks)) for profile in profiles[:2] for blocks in files]
    yield f"{sum(alarms)} of {len(alarms)}"

    rows = test[random.permutation(len(test))[:500]]
    chosen = random.permutation(rows.predictors)[:_MOST_SPOILED].tolist()
    numbers = [i for i in chosen if rows.attributes[i].is_numeric and rows.columns[i].any()]
    spoilings = [{i: rows.columns[i] * factor for i in numbers} for factor in (1000, 0.001, 2.2)]
    is_lost = random.random(len(rows)) < 1 / 3
    spoilings.append({
        i: np.where(is_lost, missing_column(rows.attributes[i], 1), rows.columns[i]) for i in chosen
    })  # fmt: skip
    for columns in spoilings:
        found = sum(
            list(_shifts(profiles[0], [with_column(rows, i, column)])) == [rows.attributes[i].name]
            for i, column in columns.items()
        )
        yield f"{found} of {len(columns)}"


def _shifts(profile: Profile, blocks: list[Instances]) -> dict[str, str]:
    watch = Watch(profile)
    for block in blocks:
        watch.add(block)
    return watch.shifts()
