from pathlib import Path

import numpy as np
import pytest
from helpers import DIABETES, Linear
from matplotlib.collections import QuadMesh
from plots.pictures import evaluated, notes, scattered, svg_texts

import clcentroid
from clcentroid import Attribute, ClcentroidError, Evaluation, Instances, plots

POINTS = np.random.default_rng(0).random((60, 3))
SUMS = POINTS @ [3, -1, 0]


class Viewed(Linear):
    """Its prototypes are its training rows, dealt out to two views."""

    def _fit(self, data):
        super()._fit(data)
        self.rows = data

    def prototypes(self):
        return self.rows

    def prototype_views(self):
        return 1 + np.arange(len(self.rows)) % 2


def table(numbers, points=POINTS, **options):
    return Instances.from_arrays(points, numbers, numeric_class=True, **options)


def test_results_show_the_rows_that_count():
    numbers = np.append([np.nan], SUMS[1:] ** 2)
    data = table(numbers, weights=np.arange(60) != 1)
    model = Linear().build_classifier(data)
    evaluation, actual, said = evaluated(model, data), numbers[2:], model.predict(data)[2:]

    figure = plots.predicted(evaluation)
    (ax,) = figure.axes
    assert (scattered(ax)[0] == np.column_stack([actual, said])).all()
    assert ax.get_xlim() == ax.get_ylim()
    assert f"Correlation {np.corrcoef(actual, said)[0, 1]:.3f}" in notes(figure)
    assert "58 of 60 rows are shown" in notes(figure)
    figure = plots.residuals(evaluation)
    assert (scattered(figure.axes[0])[0] == np.column_stack([said, actual - said])).all()
    with pytest.raises(ClcentroidError, match="nothing to score"):
        plots.residuals(evaluated(model, data[:2]))


def test_the_shade_beneath_a_row_is_its_prediction():
    data = table(SUMS, POINTS[:, :2])
    ax = plots.regions(Linear().build_classifier(data), data).axes[0]
    low, high = np.reshape(ax.images[0].get_extent(), (2, 2)).T
    columns, rows = ((POINTS[:, :2] - low) / (high - low) * 400).astype(int).T
    colours = ax.collections[0].get_facecolors()[:, :3]
    assert np.abs(ax.images[0].get_array()[rows, columns] - colours).max() < 0.02
    assert np.ptp(colours, axis=0).min() > 0.3


def test_a_projection_follows_the_number():
    data = table(SUMS)
    figure = plots.regions(Viewed().build_classifier(data), data)
    rows, stars = scattered(figure.axes[0])
    assert abs(np.corrcoef(rows[:, 0], SUMS)[0, 1]) > 0.99
    assert (stars == rows).all()
    assert "from view 1 of 2" in notes(figure)


def test_outliers_do_not_take_the_colour_scale():
    data = table(SUMS, POINTS[:, :2])
    model = Linear().build_classifier(data)
    spoiled = table(np.append(SUMS, [1e9, np.nan]), POINTS[[*range(60), 0, 1], :2])
    usual, shades = (
        plots.regions(model, rows).axes[0].collections[0].get_facecolors()
        for rows in (data, spoiled)
    )
    assert (shades[:60] == usual).all()


def test_profiles_end_in_the_number_and_show_one_view():
    figure = plots.profiles(Viewed().build_classifier(table(SUMS)))
    (mesh,) = (c for c in figure.axes[0].collections if isinstance(c, QuadMesh))
    ticks = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    shown = np.array([int(tick[1:].split(":")[0]) - 1 for tick in ticks])
    assert {SUMS[shown].min(), SUMS[shown].max()} == {SUMS[::2].min(), SUMS[::2].max()}
    assert not (shown % 2).any()
    assert np.allclose(mesh.get_array()[:, -1], (SUMS[shown] - SUMS[::2].min()) / np.ptp(SUMS[::2]))
    assert "the 10 leading segments of 60, from view 1 of 2" in notes(figure)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "numbers", [SUMS * 0 + 7, 1e9 + SUMS / 1000, pytest.param(SUMS * 1e-9, marks=pytest.mark.slow)]
)
def test_any_scale_and_name(numbers):
    data = Instances([Attribute("x"), Attribute("$ or $$")], [POINTS[:8, 0], numbers[:8]])
    model = Viewed().build_classifier(data)
    evaluation = evaluated(model, data)
    for figure in plots.regions(model, data), plots.residuals(evaluation):
        plots.save(figure, "a.svg")
        assert any("$ or $$" in text for text in svg_texts("a.svg"))
    low, high = plots.predicted(evaluation).axes[0].get_xlim()
    assert high - low <= 1.1 * (np.ptp(data.classes) or 1)
    ends = {text.get_text() for text in plots.profiles(model).axes[0].texts if text.xy[0] == 1}
    assert len(ends) == min(2, len(set(numbers)))


def test_cooperative_with_gaps_in_its_prototypes():
    data = table(SUMS, np.where(POINTS > [1, 1, 0.2], np.nan, POINTS))
    model = clcentroid.create("cooperative", effort="fast", epochs=20, max_centroids=8)
    prototypes = model.build_classifier(data).segments().typical_rows()
    assert np.isnan(prototypes.values(2)).any()
    assert len(scattered(plots.regions(model, data).axes[0])[1]) == len(prototypes)
    figure = plots.regions(model, data, attributes=[0, 2])
    assert "centroids are shown" in notes(figure)
    plots.save(figure, "a.png")
    ax = plots.profiles(model, data).axes[0]
    assert "missing" in [text.get_text() for text in [*ax.get_yticklabels(), *ax.texts]]
    assert "a constant's" in plots.history(model).axes[0].get_ylabel()


def test_the_command(cli):
    clcentroid.register("linear", Linear)
    data = clcentroid.load(DIABETES)
    (model := clcentroid.create("linear").build_classifier(data)).save("m.model")
    (validated := Evaluation(data)).crossvalidate_model(model, data, 3, seed=4)
    for words, figure in {
        "predicted -T": plots.predicted(evaluated(model, data)),
        "residuals -x 3 -s 4 -t": plots.residuals(validated),
    }.items():
        assert cli("plot", *words.split(), DIABETES, "-l", "m.model", "--output", "a.svg")[0] == 0
        plots.save(figure, "b.svg")
        assert Path("a.svg").read_bytes() == Path("b.svg").read_bytes()
    for kind in "confusion", "roc":
        advice = "is numeric; plot predicted or residuals instead"
        cli("plot", kind, "-l", "m.model", "-t", "unread.arff", "--output", "a.svg").refused(advice)
        with pytest.raises(ClcentroidError, match=advice):
            getattr(plots, kind)(validated)
