"""`build_from_file` on small files, under a budget that is scaled down to match."""

import gzip
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, Majority, accuracy, file_bytes, written

import clcentroid
from clcentroid import Capabilities, ClcentroidError, Instances
from clcentroid.core.options import KeyOption
from clcentroid.data.io import parquet, text
from clcentroid.data.io.streaming.storage import Budget
from clcentroid.data.table.joining import concatenate
from clcentroid.models.cooperative.training import committee

ROWS = 6000
FORMATS = ["t.csv", "t.csv.gz", "t.arff", "t.parquet", "parts"]


class Keeper(Majority):
    """Keeps the blocks that it is given."""

    capabilities = Capabilities(
        numeric=True, nominal=True, missing_values=True, weights=True, numeric_class=True
    )

    def _fit_blocks(self, blocks):
        self.blocks = list(blocks)

    def _predict_numbers(self, data):
        return np.zeros(len(data))


@pytest.fixture(autouse=True)
def _small_budget(monkeypatch):
    monkeypatch.setattr(Budget, "table_bytes", 40_000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(parquet, "_CELLS_AT_ONCE", 1000)


def sorted_frame(seed=0):
    """Sorted by class. The last class has one row, and the label "late" comes only near the end."""
    random = np.random.default_rng(seed)
    x = random.normal(size=ROWS).round(3)
    kinds = random.choice(["u", "v", "late"], ROWS)
    classes = np.where(kinds == "late", "c", np.where(x > 0, "b", "a")).astype(object)
    classes[0] = "rare"
    frame = pd.DataFrame({"x": x, "kind": kinds, "class": classes})
    frame = frame.sort_values("class", kind="stable", ignore_index=True)
    return frame.rename_axis("row").reset_index()


def stored(frame, name):
    if name == "parts":
        Path(name).mkdir()
        for number, first in enumerate(range(0, len(frame), 500)):
            frame[first : first + 500].to_parquet(f"{name}/part-{number}.parquet", index=False)
    elif name.endswith(".parquet"):
        frame.to_parquet(name, index=False)
    elif name.endswith(".arff"):
        clcentroid.save(Instances.from_frame(frame, "class"), name)
    else:
        content = frame.to_csv(index=False).encode()
        written(gzip.compress(content) if name.endswith(".gz") else content, name)
    return name


def blocks_of(name, **reading):
    return Keeper().build_from_file(name, "1G", **reading).blocks


def assert_holds_the_loaded_rows(name, **reading):
    blocks, whole = blocks_of(name, **reading), clcentroid.load(name, **reading)
    joined = concatenate(blocks)
    assert len(blocks) > 3
    assert (joined.attributes, joined.class_index) == (whole.attributes, whole.class_index)
    np.testing.assert_array_equal(
        joined.to_numpy()[joined.values("row").argsort()], whole.to_numpy()
    )
    return blocks


@pytest.mark.parametrize("name", FORMATS)
def test_blocks_are_random_samples_of_a_sorted_file(name):
    blocks = assert_holds_the_loaded_rows(stored(sorted_frame(), name))
    assert np.ptp([len(block) for block in blocks]) <= 1
    assert set(blocks[0].classes) == {0, 1, 2, 3}
    for rows in (block.values("row") for block in blocks):
        assert abs(rows.mean() / ROWS - 0.5) < 0.03
        assert abs(np.corrcoef(rows, np.arange(len(rows)))[0, 1]) < 0.15


@pytest.mark.parametrize("name", ["t.csv", "parts"])
@pytest.mark.parametrize(
    ("classes", "is_numeric"),
    [
        (np.arange(ROWS) // 500, False),
        (np.arange(ROWS) // 500 + 0.5, False),
        (np.append(np.arange(ROWS - 1) // 100, 0.5), True),  # only the last row tells
        (np.arange(ROWS) // 50 / 7, True),
    ],
)
def test_the_class_gets_the_type_that_loading_gives_it(name, classes, is_numeric):
    blocks = assert_holds_the_loaded_rows(stored(sorted_frame().assign(**{"class": classes}), name))
    assert blocks[0].class_attribute.is_numeric == is_numeric


@pytest.mark.parametrize("name", ["t.csv", "parts"])
def test_columns_that_begin_empty(name):
    frame = sorted_frame()
    frame.loc[:4000, ["x", "kind"]] = None
    assert_holds_the_loaded_rows(stored(frame, name))


@pytest.mark.parametrize("name", ["t.csv", "t.arff", "parts"])
def test_options_for_reading(name):
    frame = sorted_frame().assign(code=np.arange(ROWS) // 700)
    reading = {"class_attribute": "kind", "ignore": ["x"], "nominal": ["code"]}
    blocks = assert_holds_the_loaded_rows(stored(frame, name), **reading)
    assert blocks[0].attribute_names() == ["row", "kind", "class", "code"]


def test_large_row_groups_are_read_a_few_columns_at_a_time(monkeypatch):
    frame = sorted_frame().astype({"kind": "category"}).rename(columns={"x": "kind.x"})
    frame.to_parquet("t.parquet", index=False, row_group_size=2500)
    monkeypatch.setattr(parquet, "_COLUMN_BYTES", 13_000)
    by_strips = Mock(wraps=parquet._by_strips)
    monkeypatch.setattr(parquet, "_by_strips", by_strips)
    assert_holds_the_loaded_rows("t.parquet")
    strips = [["row", "kind.x", "kind"], ["class"]]
    assert [call.args[1:3] for call in by_strips.mock_calls] == [(n, strips) for n in range(3)]


def test_line_ends_and_encodings_do_not_change_the_blocks():
    content = sorted_frame().to_csv(index=False, lineterminator="\n")
    plain = blocks_of(written(content.encode(), "t.csv"))
    other = blocks_of(written(content.replace("\n", "\r\n").encode("utf-16"), "t.csv"))
    np.testing.assert_array_equal(concatenate(plain).to_numpy(), concatenate(other).to_numpy())


def test_rows_without_a_class_or_weight_and_strings_are_left_out():
    header = "@relation r\n@attribute row real\n@attribute s string\n@attribute c {a,b}\n@data\n"
    rows = "".join(f"{n},w,{'ab?'[n % 3]},{{{n % 4}}}\n" for n in range(ROWS))
    joined = concatenate(blocks_of(written(header + rows)))
    assert joined.attribute_names() == ["row", "c"]
    assert sorted(joined.values("row")) == [n for n in range(ROWS) if n % 4 and n % 3 != 2]
    np.testing.assert_array_equal(joined.weights, joined.values("row") % 4)


def sparse_file(attributes, rows):
    names = "".join(f"@attribute x{n} real\n" for n in range(1, attributes - 1))
    header = f"@relation r\n@attribute row real\n{names}@attribute c {{a,b}}\n@data\n"
    last = attributes - 1
    return written(
        header + "".join(f"{{0 {n},{1 + n % 5} 2,{last} {'ab'[n % 2]}}}\n" for n in rows)
    )


def test_sparse_rows_are_streamed_unless_they_are_very_wide():
    assert_holds_the_loaded_rows(sparse_file(12, range(3000)))
    with pytest.raises(ClcentroidError, match=r"sparse rows of 2,500 attributes.*more memory"):
        blocks_of(sparse_file(2500, range(3000)))


def test_cooperative_learns_classes_from_a_sorted_file(cli):
    words = ["-t", stored(sorted_frame(), "parts"), "--ignore", "row", "--effort", "fast"]
    outcome = cli("train", "cooperative", *words, "-d", "m.model", "--memory", "1G")
    assert "temporary file" in outcome.err
    assert f"rows: {ROWS}" in outcome.err
    model = clcentroid.load_model("m.model")
    assert accuracy(model, Instances.from_frame(sorted_frame(1), "class")) > 0.98
    covered = model.prototypes().weights[model.prototype_views() == 1].sum()
    assert covered == pytest.approx(ROWS, rel=0.01)

    again = clcentroid.create("cooperative", effort="fast")
    assert file_bytes(again.build_from_file("parts", 1 << 30, ignore="row")) == file_bytes(model)


def test_cooperative_learns_numbers_from_a_sorted_file():
    def frame(seed):
        rows = sorted_frame(seed)[["x", "kind"]]
        noise = np.random.default_rng(seed + 9).normal(0, 0.1, ROWS)
        return rows.assign(y=np.sin(rows.x) + 3 * (rows.kind == "late") + noise).sort_values("y")

    model = clcentroid.create("cooperative", effort="fast")
    model.build_from_file(stored(frame(0), "t.csv"), "1G", numeric="y")
    test = frame(1)
    assert (model.predict(test) - test.y).std() < 0.12
    low, high = model.predict_interval(test, 0.9).T
    assert 0.85 < ((low <= test.y) & (test.y <= high)).mean() < 0.95


def test_an_exposure_in_blocks_keeps_the_total_and_a_wrong_one_has_its_row():
    rows = sorted_frame()[["x", "kind"]].assign(years=1 + np.arange(ROWS) % 7)
    rows["y"] = np.random.default_rng(0).poisson(rows.years * np.exp(rows.x / 2))
    options = {"effort": "fast", "max_centroids": 0, "loss": "poisson", "exposure": "years"}
    model = clcentroid.create("cooperative", **options)
    predicted = model.build_from_file(stored(rows, "t.csv"), "1G", numeric="y").predict(rows)
    assert predicted.sum() == pytest.approx(rows.y.sum(), rel=0.002)
    assert np.abs(np.log(predicted / rows.years) - rows.x / 2).mean() < 0.05
    rows.loc[5000, "years"] = 0
    with pytest.raises(clcentroid.ClcentroidError, match="'years' is 0 in row 5001"):
        model.build_from_file(stored(rows, "t.csv"), "1G", numeric="y")


def test_a_file_that_fits_is_simply_loaded(iris):
    model = clcentroid.create("j48")
    assert str(model.build_from_file(IRIS, "1G")) == str(model.make_copy().build_classifier(iris))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class": np.nan}, "no rows with a known class"),
        ({"kind": [f"id{n}" for n in range(ROWS)]}, "'kind' has .* labels or more.*--ignore"),
        ({"class": np.arange(ROWS)}, "'class' has .* labels or more.*--numeric class"),
    ],
)
def test_a_refusal_keeps_the_earlier_model(iris, change, message):
    model = Keeper().build_classifier(iris)
    with pytest.raises(ClcentroidError, match=message):
        model.build_from_file(stored(sorted_frame().assign(**change), "t.csv"), "1G")
    assert model.header.attributes == iris.attributes


def test_what_the_command_refuses(cli, monkeypatch):
    words = ["-t", stored(sorted_frame(), "t.parquet"), "-d", "m.model", "--quiet", "--memory"]
    cli("train", "j48", *words, "1G").refused("j48 cannot train on it in blocks", "cooperative")
    cli("train", "cooperative", *words, "much").refused("a size such as 1G", "much")
    cli("train", "cooperative", *words, "1000").refused("at least", "not 1000 bytes")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    cli("train", "cooperative", *words, "1G").refused("free", "set TMPDIR")
    assert not Path("m.model").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
def test_the_temporary_file_has_no_name_and_is_closed_after_an_interruption(monkeypatch, tmp_path):
    def open_files():
        paths = map(os.path.realpath, Path("/proc/self/fd").iterdir())
        return [path for path in paths if path.startswith(str(folder))]

    class Interrupted(Keeper):
        def _fit_blocks(self, blocks):
            assert (len(open_files()), list(folder.iterdir())) == (1, [])
            raise KeyboardInterrupt

    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with pytest.raises(KeyboardInterrupt):
        Interrupted().build_from_file(stored(sorted_frame(), "t.csv"), "1G")
    assert not open_files()


class KeyedKeeper(Keeper):
    group = KeyOption("the group")
    time = KeyOption("the time")


def keyed_rows(name, reading=None, **key):
    """Each row's block and key, in the order of the file."""
    blocks = KeyedKeeper(**key).build_from_file(name, "1G", **reading or {}).blocks
    sizes = list(map(len, blocks))
    order = np.concatenate([block.values("row") for block in blocks]).argsort()
    assert len(order) == ROWS
    assert max(sizes) < 1.1 * min(sizes)
    assert set(blocks[0].classes) == {0, 1, 2, 3}
    keys = np.concatenate([block.row_keys.values for block in blocks])
    return blocks[0].attribute_names(), np.repeat(range(len(sizes)), sizes)[order], keys[order]


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        *((name, lambda who: who) for name in FORMATS),
        ("t.csv", lambda who: [f"id{n}" for n in who]),  # more labels than would fit
        ("t.csv", lambda who: 10**18 + who),  # which doubles cannot tell apart
    ],
)
def test_blocks_hold_whole_groups(name, spelled):
    who = np.arange(ROWS) % 1500
    frame = sorted_frame()
    frame.insert(1, "who", spelled(who))
    names, owners, keys = keyed_rows(stored(frame, name), group="who")
    assert names == ["row", "x", "kind", "class"]
    assert len(set(keys)) == len(set(zip(who, keys, strict=True))) == 1500
    assert len(set(zip(who, owners, strict=True))) <= 1502  # a trade for the rare class parts two


def test_a_large_group_is_spread_and_a_missing_one_stands_alone(caplog):
    who = np.where(np.arange(ROWS) % 2, np.arange(ROWS) % 500, -1.0)
    who[-100:] = np.nan
    name = stored(sorted_frame().assign(who=who), "t.csv")
    _, owners, keys = keyed_rows(name, {"class_attribute": "class"}, group="who")
    assert set(owners[who == -1]) == set(owners)
    assert len(set(keys)) == 1 + 250 + 100
    assert f"'who' is missing in 100 of {ROWS} rows" in caplog.text


@pytest.mark.parametrize("ignored", [[], ["day"]])
@pytest.mark.parametrize(
    "spelled",
    [
        lambda days: (days - 20) / 8,
        lambda days: pd.to_datetime(days, unit="D"),
        lambda days: [
            None if np.isnan(d) else f"{2000 + d // 4:.0f}-Q{1 + d % 4:.0f}" for d in days
        ],
    ],
    ids=["numbers", "dates", "labels"],
)
def test_times_keep_their_order_across_blocks(spelled, ignored):
    days = (39.0 - np.arange(ROWS) // 50) % 40
    days[7::100] = np.nan
    frame = sorted_frame()
    frame.insert(1, "day", spelled(days))
    names, _, keys = keyed_rows(stored(frame, "t.csv"), {"ignore": ignored}, time="day")
    assert ("day" in names) == (not ignored)
    np.testing.assert_array_equal(
        np.unique(keys, return_inverse=True)[1] - 1, np.nan_to_num(days, nan=-1)
    )


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ({"group": "class"}, "cannot be the group too"),
        ({"group": "one"}, "all rows have the same group"),
        ({"time": "one"}, "all rows have the same time"),
        ({"group": "none"}, "missing in every row"),
        ({"time": "none"}, "missing in every row"),
        ({"time": "kind"}, "the order of .* is unknown"),
        ({"time": "when"}, "when"),
    ],
)
def test_keys_that_are_refused(key, message):
    name = stored(sorted_frame().assign(one=1, none=np.nan), "t.csv")
    with pytest.raises(ClcentroidError, match=message):
        KeyedKeeper(**key).build_from_file(name, "1G", class_attribute="class")


def visits(count, each, seed):
    """The class is a coin's toss for each patient, whom the other attributes only identify."""
    random = np.random.default_rng(seed)
    who = np.tile(np.arange(count), each)
    x, y = random.normal(size=(2, count))[:, who] + random.normal(0, 1e-3, (2, len(who)))
    frame = pd.DataFrame({"who": who, "x": x, "y": y})
    return frame.assign(ill=random.choice(["no", "yes"], count)[who])


@pytest.mark.parametrize("kind", ["group", "time"])
@pytest.mark.parametrize("has_rare_class", [False, True])  # whose rows are in every block
def test_held_out_rows_are_of_other_groups_or_later(monkeypatch, kind, has_rare_class):
    spy = Mock(wraps=committee.trained_committee)
    monkeypatch.setattr(committee, "trained_committee", spy)
    frame = visits(400, 15, 0).assign(z=lambda rows: rows.who)
    frame.loc[(frame.who % 150 == 0) & has_rare_class, "ill"] = "gravely"
    model = clcentroid.create("cooperative", effort="fast", epochs=1, **{kind: "who"})
    model.build_from_file(stored(frame, "t.csv"), "1G", class_attribute="ill")
    folds = spy.call_args.args[0]
    who, fold = folds.task.data.values("z"), folds.each[0]
    assert not set(who[fold.training]) & set(who[fold.held_out])
    assert (who[fold.training].max() < who[fold.held_out].min()) == (kind == "time")


def test_cooperative_is_not_sure_of_new_groups(monkeypatch):
    monkeypatch.setattr(Budget, "table_bytes", 120_000)
    name, new = stored(visits(400, 15, 0), "t.csv"), visits(500, 1, 1)[["x", "y"]]

    def confidence(**options):
        model = clcentroid.create("cooperative", effort="fast", **options)
        model.build_from_file(name, "1G", ignore="who")
        return model.distributions_for_instances(new).max(axis=1).mean()

    assert confidence(group="who") < 0.65 < confidence()


@pytest.mark.slow
def test_noise_in_later_blocks_is_not_learned(monkeypatch):
    monkeypatch.setattr(Budget, "table_bytes", 2_200_000)
    random = np.random.default_rng(1)
    points = random.normal(size=(7600, 200)).round(3)
    is_yes = random.logistic(size=len(points)) < points[:, :150].sum(axis=1) / 10
    frame = pd.DataFrame(points).add_prefix("x").assign(y=np.where(is_yes, "yes", "no"))
    model = clcentroid.create("cooperative").build_from_file(stored(frame[:2600], "t.csv"), "1G")
    shares = model.distributions_for_instances(frame[2600:])[:, 1]
    assert -np.log(np.where(is_yes[2600:], shares, 1 - shares)).mean() < 0.67  # chance has 0.69


def test_near_copies_and_a_rare_class_in_blocks():
    frame = visits(120, 50, 0)
    frame["y"] = frame.groupby("who").y.transform("first")
    frame.loc[frame.who < 1, "ill"] = "gravely"
    model = clcentroid.create("cooperative", effort="fast")
    model.build_from_file(stored(frame, "t.csv"), "1G", ignore="who")
    assert min(stage.validation_error for stage in model.history) > 0.35


def test_intervals_by_time_hold_for_the_future():
    random = np.random.default_rng(0)
    day, x = np.arange(ROWS) // 6, random.normal(size=ROWS)
    level = np.sin(day / 40) * 3
    frame = pd.DataFrame({"day": day, "x": x, "y": level + x + random.normal(0, 0.3, ROWS)})
    name, future = stored(frame[day < 900], "t.csv"), frame[day >= 900]

    def coverage(**options):
        model = clcentroid.create("cooperative", effort="fast", **options)
        low, high = model.build_from_file(name, "1G", numeric="y").predict_interval(future, 0.9).T
        return np.mean((low <= future.y) & (future.y <= high))

    assert coverage() < 0.5
    assert coverage(time="day") > 0.75


@pytest.mark.parametrize("rows", [200, ROWS], ids=["at once", "in blocks"])
def test_the_command_takes_an_ignored_group_by_its_position(cli, rows):
    words = ["-t", stored(visits(rows // 4, 4, 0), "t.csv"), "-d", "m.model", "--effort", "fast"]
    outcome = cli("train", "cooperative", *words, "--group", 1, "--ignore", 1, "--memory", "1G")
    assert ("temporary file" in outcome.err) == (rows == ROWS)
    model = clcentroid.load_model("m.model")
    assert (model.group, model.header.attribute_names()) == ("who", ["x", "y", "ill"])
