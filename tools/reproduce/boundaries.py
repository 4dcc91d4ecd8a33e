"""Figure 5.2: what stepwise makes of two curved boundaries."""

from pathlib import Path

from matplotlib.figure import Figure

import clcentroid
from clcentroid import plots
from tools.benchmark.common import accuracy, first_split, print_header, print_row
from tools.reproduce.published import BOUNDARIES


def figure_5_2(path: Path, device: str | None) -> None:
    """The paper does not give its points, so these are the bundled sets of the same shapes."""
    print(f"\n## Figure 5.2: {path}\n")
    print_header("Data", "test accuracy", "centroids")
    figure = Figure((11, 4.6), layout="constrained")
    for axes, (name, theirs) in zip(figure.subplots(1, 2), BOUNDARIES.items(), strict=True):
        train, test = first_split(clcentroid.load_example(name))
        model = clcentroid.create("stepwise", device=device).build_classifier(train)
        plots.regions(model, test, ax=axes)
        print_row(name, f"{accuracy(model, test):.1f} ({theirs})", model.measures()["centroids"])
    plots.save(figure, path)
