from pathlib import Path

import numpy as np
import pytest
from helpers import IRIS, ROOT, TINY, segment_lines, written
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from plots.pictures import evaluated, notes, scattered, svg_texts

import clcentroid
from clcentroid import Attribute, ClcentroidError, Evaluation, Instances, plots
from clcentroid.inspection.segments import Segment
from clcentroid.inspection.traits import Clause
from clcentroid.plots.canvas import class_colours
from clcentroid.plots.rows import label

ODD = ("$5 to $10", "_hidden", "a\x01b", "long " * 9 + "one" + " tail" * 9)
ODD += (ODD[-1].replace("one", "two"),)


def trained(name, data, **options):
    swarm = TINY if name in ("single", "stepwise") else {}
    return clcentroid.create(name, **swarm | options).build_classifier(data)


def region_classes(ax, points, classes):
    """Read back from the picture's colours."""
    (image,) = ax.images
    low, high = np.reshape(image.get_extent(), (2, 2)).T
    columns, rows = ((points - low) / (high - low) * 400).astype(int).T
    colours = 1 - 4 * (1 - np.asarray(image.get_array())[rows, columns])
    return np.abs(colours[:, None] - class_colours(classes)).sum(axis=2).argmin(axis=1)


@pytest.fixture(scope="module")
def odd():
    random = np.random.default_rng(0)
    classes = np.arange(100) % 5
    attributes = [
        Attribute("$ or $$"),
        Attribute("_when", "date"),
        Attribute("kind", "nominal", ODD),
        Attribute("_class", "nominal", ODD),
    ]
    gaps = random.random((2, 100)) < 0.2
    columns = [
        np.where(gaps[0], np.nan, classes + random.random(100)),
        1.6e12 + 1e10 * random.random(100),
        np.where(gaps[1], -1, classes),
        classes,
    ]
    return Instances(attributes, columns)


def test_regions_of_two_attributes_on_the_caller_s_axes():
    data = clcentroid.load_example("quadratic")
    model, figure = trained("stepwise", data, overstep=2), Figure()
    other, ax = figure.subplots(1, 2)
    assert plots.regions(model, data, ax=ax) is figure
    assert not other.has_data()

    *dots, stars = scattered(ax)
    points = data.to_numpy()[:, :2]
    assert sorted(np.vstack(dots).tolist()) == sorted(points.tolist())
    assert (stars == model.prototypes().to_numpy()[:, :2]).all()
    assert np.mean(region_classes(ax, points, 2) == model.classify_instances(data)) > 0.99


def test_a_projection_says_how_true_it_is(penguins):
    model = trained("naive-bayes", penguins)
    figure = plots.regions(model, penguins)
    points = np.vstack(scattered(figure.axes[0]))  # class by class, the commonest first
    order = np.argsort(-np.bincount(penguins.classes)[penguins.classes], kind="stable")
    predicted = model.classify_instances(penguins[order])
    share = np.mean(region_classes(figure.axes[0], points, 3) == predicted)
    assert share > 0.95
    assert f"7 attributes: {share:.0%} of the rows" in notes(figure)


def test_a_projection_prefers_the_classes_to_mere_spread():
    random = np.random.default_rng(0)
    classes = np.arange(200) % 2
    rows = np.repeat(random.normal(size=(200, 2)), 3, axis=1) + random.normal(size=(200, 6)) / 9
    data = Instances.from_arrays(np.column_stack([rows, classes]), classes)
    points = np.vstack(scattered(plots.regions(trained("j48", data), data).axes[0]))
    assert abs(np.corrcoef(points[:, 0], np.sort(classes))[0, 1]) > 0.99


def test_outliers_and_gaps_are_left_out_and_counted():
    values = np.append(np.linspace(0, 1, 200), [1e9, np.nan])
    data = Instances.from_arrays(values[:, None], np.arange(202) // 101)
    figure = plots.regions(trained("j48", data), data)
    assert figure.axes[0].get_xlim()[1] < 1.1
    assert notes(figure) == "200 of 202 rows are shown"


@pytest.mark.parametrize(
    "rows",
    [[[1, 2, 3]] * 4, [[1, 1, 1], [2, 2, 2]] * 2, [["a", "b"], ["c", None]] * 2, [[5, 0]] * 4],
    ids=["constant", "on a line", "nominal", "constant pair"],
)
def test_degenerate_tables(rows):
    data = Instances.from_arrays(rows, ["p", "q"] * 2)
    model, unlabelled = trained("single", data), data.select(data.predictors)
    figure = plots.regions(model, unlabelled)
    assert np.isfinite([figure.axes[0].get_xlim(), figure.axes[0].get_ylim()]).all()
    assert "class unknown" in [text.get_text() for text in figure.legends[0].get_texts()]
    assert len(plots.profiles(model).axes[0].get_xticks()) == len(data.predictors)


def test_profiles_place_prototypes_within_the_data_s_range(iris):
    model = trained("single", iris)
    ax = plots.profiles(model, iris, attributes=[2, 0]).axes[0]
    values, wanted = iris.to_numpy()[:, [2, 0]], model.segments().values[:, [2, 0]]
    wanted = wanted[[number - 1 for number in segment_lines(model)]]
    expected = (wanted - values.min(axis=0)) / np.ptp(values, axis=0)
    assert np.allclose([line.get_ydata() for line in ax.lines[:3]], expected)


@pytest.mark.parametrize("kind", ["regions", "profiles"])
def test_segments_have_the_numbers_order_and_words_of_show(kind, penguins):
    model = clcentroid.load_model(ROOT / "tests/models/saved/cooperative-v2.model")
    figure = getattr(plots, kind)(model, penguins)
    entries = [text.get_text().split() for text in figure.legends[0].get_texts()][-3:]
    for entry, (number, words) in zip(entries, segment_lines(model).items(), strict=True):
        assert entry == [f"#{number}:", words[0], "of", "rows,", *words[2:-2]]
    if kind == "regions":
        numbers = {text.get_text(): text.xy for text in figure.axes[0].texts[:-1]}
        stars = scattered(figure.axes[0])[-1]
        assert numbers == {f"#{place + 1}": tuple(star) for place, star in enumerate(stars)}


def test_many_classes():
    classes = np.arange(104) % 26
    data = Instances.from_arrays(np.column_stack([classes % 6, classes // 6]), classes)
    model = trained("single", data)
    assert len(np.unique(class_colours(26), axis=0)) == 26
    assert (class_colours(26, [17, 25])[[17, 25]] == class_colours(2)).all()
    (mesh,) = (c for c in plots.profiles(model).axes[0].collections if isinstance(c, QuadMesh))
    assert mesh.get_array().shape == (len(set(model.explain(data).values("prototype"))), 2)
    named = plots.regions(trained("j48", data), data).axes[0].texts
    assert sorted(int(text.get_text()) for text in named) == list(range(26))


@pytest.mark.parametrize("kind", ["regions", "profiles", "confusion", "roc"])
def test_odd_labels_appear_as_they_are(kind, odd):
    model = trained("single", odd, particles=30, iterations=60)  # so that each class wins rows
    arguments = [model, odd] if kind in ("regions", "profiles") else [evaluated(model, odd)]
    options = {"attributes": ["_when", "kind"]} if kind == "regions" else {}
    plots.save(getattr(plots, kind)(*arguments, **options), "odd.svg")
    texts = svg_texts("odd.svg")
    numbered = ("#4: ", "#5: ") if kind == "profiles" else ("tail #4", "tail #5")
    for part in ("$5 to $10", "_hidden", r"a\x01b", *numbered):
        assert any(part in text for text in texts), part
    assert max(len(text) for text in texts if "long" in text) < 45


def test_results_show_the_evaluation_s_numbers(penguins):
    evaluation = evaluated(trained("j48", penguins, min_instances=40), penguins)
    cells = np.zeros((3, 3))
    for text in plots.confusion(evaluation).axes[0].texts[:-1]:
        cells[text.get_position()[::-1]] = float(text.get_text())
    assert (cells == evaluation.confusion_matrix).all()
    assert (cells != cells.T).any()

    for code, line in enumerate(plots.roc(evaluation).axes[0].lines[:3]):
        area = -np.trapezoid(line.get_ydata(), line.get_xdata())
        assert area == pytest.approx(evaluation.area_under_roc(code), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stepwise", {"overstep": 3, "particles": 30, "iterations": 30}),
        ("cooperative", {}),
        ("psbml", {"epochs": 3}),
    ],
)
def test_history_is_saved_and_drawn(name, options):
    random, clusters = np.random.default_rng(0), np.arange(3000) % 300
    points = random.normal(random.normal(size=(300, 4))[clusters], 0.05)
    many = clcentroid.Instances.from_arrays(points, clusters % 2)
    data = many if name == "cooperative" else clcentroid.load_example("xor")
    model = trained(name, data, **options)
    model.save("m.model")
    loaded = clcentroid.load_model("m.model")
    assert loaded.history == model.history
    lines = plots.history(loaded).axes[0].lines
    drawn = {tuple(point) for line in lines for point in line.get_xydata().tolist()}
    assert {(entry[0], entry.validation_error) for entry in model.history} <= drawn
    if name != "psbml":
        (chosen,) = (entry for entry in model.history if entry.chosen)
        assert model.history[0].centroids == 2 < model.measures()["centroids"] <= chosen.centroids
        assert chosen.validation_error < model.history[0].validation_error - 0.1


def test_a_batch_gives_each_model_its_own_history(iris):
    rows, model = [slice(50, None), slice(None)], clcentroid.create("stepwise", **TINY)
    alone = [model.make_copy().build_classifier(iris[part]).history for part in rows]
    assert [each.history for each in model.build_many(iris, rows, [1, 1])] == alone
    assert [history[0].centroids for history in alone] == [2, 3]


@pytest.mark.parametrize("name", ["stepwise", "cooperative"])
def test_files_without_a_history(name):
    model = clcentroid.load_model(ROOT / "tests/models/saved" / f"{name}-v1.model")
    with pytest.raises(ClcentroidError, match="has no history"):
        plots.history(model)


def test_missing_glyphs_give_one_notice(caplog, recwarn):
    figure = Figure((1, 1))
    figure.text(0, 0, "猫犬")
    plots.save(figure, "a.svg")
    plots.save(figure, "a.png")
    assert svg_texts("a.svg") == ["猫犬"]
    assert (len(caplog.messages), len(recwarn)) == (1, 0)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_command_draws_what_python_draws(cli, iris):
    model = trained("single", iris)
    model.save("m.model")
    validated = Evaluation(iris)
    validated.crossvalidate_model(model, iris, 3, seed=4)
    for words, figure in {
        "regions --attributes 3,4 -T": plots.regions(model, iris, attributes=[2, 3]),
        "profiles -t": plots.profiles(model, iris),
        "confusion -T": plots.confusion(evaluated(model, iris)),
        "roc -x 3 -s 4 -t": plots.roc(validated),
    }.items():
        assert cli("plot", *words.split(), IRIS, "-l", "m.model", "--output", "a.SVG")[:2] == (
            0,
            "",
        )
        plots.save(figure, "b.svg")
        assert Path("a.SVG").read_bytes() == Path("b.svg").read_bytes(), words


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--output old.png", "name a picture: regions"),
        ("region --output old.png", "did you mean 'regions'"),
        ("regions --output old.png", "needs rows"),
        ("regions -T iris.arff", "missing --output"),
        ("regions -T absent.arff --output a.jpg", "must end in .png or .svg"),
        ("regions -T absent.arff --output absent/a.png", "cannot write absent/a.png"),
        ("regions -T old.png --output old.png", "will not write over the input"),
        ("regions -T iris.arff --attributes 1-3 --output old.png", "cannot show 3 attributes"),
        ("regions -T iris.arff --attributes 1,5 --output old.png", "is the class"),
        ("regions -T empty.arff --output old.png", "empty.arff has no rows"),
        ("profiles --output old.png", "j48 has no prototypes"),
        ("history --output old.png", "j48 keeps no training history"),
        ("history -T iris.arff --output old.png", "no use for -T"),
        ("roc -T iris.arff -x 3 --output old.png", "-x needs -t"),
        ("roc -T iris.arff -t iris.arff --output old.png", "-t cannot be used with -T"),
        ("residuals -t iris.arff --output old.png", "is nominal; plot confusion or roc instead"),
        ("roc -T one.arff --output old.png", "at least two known classes"),
    ],
)
def test_mistakes_are_explained_and_touch_no_file(cli, iris, line, cause):
    trained("j48", iris).save("m.model")
    for name, rows in {"iris": iris, "empty": iris[:0], "one": iris[:5]}.items():
        clcentroid.save(rows, f"{name}.arff")
    written("old", "old.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli("plot", "-l", "m.model", *line.split()).refused(cause)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_legend_names_no_condition_that_most_rows_fail():
    rare = Clause(Attribute("smoker", "nominal", ["no", "yes"]), codes=(1,), shares=(0.39, 0))
    common = Clause(Attribute("age"), 44, shares=(0.71, 0.06))
    assert label(Segment(2, "", "", "high", [rare, common])) == "#2: high\nage over 44"


def test_profiles_of_a_wide_table_say_how_many_attributes_they_show():
    values = np.random.default_rng(0).normal(size=(400, 40))
    data = Instances.from_arrays(values, values.sum(axis=1) > 0)
    figure = plots.profiles(trained("cooperative", data, effort="fast", epochs=10))
    assert "The 30 most relevant of 40 attributes" in notes(figure)


def test_profiles_leave_out_unused_attributes(iris):
    data = Instances.from_arrays(
        np.column_stack([np.ones(150), iris.columns[3]]), iris.classes, names=["same", "width"]
    )
    figure = plots.profiles(trained("cooperative", data, effort="fast", epochs=5))
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == ["width"]


def test_regions_can_show_labels_that_the_model_does_not_use(cli):
    lines = [f"{x},{'pqrs'[x % 4]},0,{x < 20}" for x in range(40)]
    data = clcentroid.load(written("\n".join(["x,c,z,y", *lines]), "rows.csv"))
    (model := trained("j48", data)).save("m.model")
    assert not model.header.attributes[1].values
    for table in data, data.to_frame():
        ax = plots.regions(model, table, attributes=["x", "c"]).axes[0]
        assert [text.get_text() for text in ax.get_yticklabels()] == list("pqrs")
    words = "plot regions -l m.model -T rows.csv --attributes x,c --output a.svg"
    assert cli(*words.split()).status == 0
    assert set("pqrs") <= set(svg_texts("a.svg"))


def test_a_shape_s_bars_are_the_rows_and_its_missing_value_a_line():
    random = np.random.default_rng(0)
    x = np.where(random.random(400) < 0.2, np.nan, random.random(400))
    data = Instances.from_arrays(x[:, None], np.nan_to_num(x, nan=2), numeric_class=True)
    model = trained("cooperative", data, effort="fast", epochs=20, max_centroids=0)
    ax = plots.shapes(model).axes[0]
    heights = np.array([bar.get_height() for bar in ax.patches])[1:-1]
    assert heights.min() > heights.max() / 4  # no gaps, however few the knots
    (dashed,) = (line for line in ax.lines if line.get_linestyle() == "--")
    assert dashed.get_ydata()[0] == model.shapes()["x1"].values("effect")[-1]
    assert f"missing, in {np.isnan(x).mean():.0%} of the rows" in ax.get_xlabel()


def test_a_legend_names_a_whole_rule():
    rule = [Clause(Attribute("age"), 44), Clause(Attribute("debt"), 3)]
    assert label(Segment(2, "", "", "high", rule)) == "#2: high\nage over 44\nand debt over 3"


def test_the_command_draws_shapes_and_a_date_s_parts_in_the_order_given(cli):
    days = np.arange(400)
    lines = [f"{np.datetime64('2020-01-01') + n},{n % 5},{n % 7 + n % 5 + 0.5}" for n in days]
    data = clcentroid.load(written("\n".join(["sold,size,y", *lines]), "rows.csv"))
    trained("cooperative", data, effort="fast", max_centroids=0, epochs=5).save("m.model")
    for names in ["sold (weekday)", "size", "sold"], ["size", "sold"]:
        cli("plot", "shapes", "-l", "m.model", "--attributes", ",".join(names), "--output", "a.svg")
        assert [text for text in svg_texts("a.svg") if text in names] == names
