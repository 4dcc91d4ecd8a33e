"""The PSBML paper's first three experiments: the circle, neighbourhoods, and replacement."""

import numpy as np

import clcentroid
from tools.benchmark.common import Setup, accuracy, print_header, print_row, splits
from tools.benchmark.papers.radius import Radius, circle, radii

EPOCHS = [0, 5, 10, 20, 35, 50]


def run(setup: Setup) -> None:
    print("10,000 points of a square, and a circle of radius 0.4\n")
    print_header("Rows kept", "epochs", "mean distance from the origin", "from the circle")
    clcentroid.register("radius", Radius)
    points = circle(10_000)
    for keep in (1, 0.3, 0.1, 0.03, 0.01):
        model = setup.trained("psbml", points, base="radius", keep=keep, epochs=100)
        distances = radii(points[model.hard_rows])
        means = distances.mean(), np.abs(distances - 0.4).mean()
        print_row(len(distances), model.measures()["epoch"], *(f"{mean:.3f}" for mean in means))

    print("\nchess, means of 5 splits: validation error in percent (distinct rows) by epoch\n")
    print_header("Setting", *map(str, EPOCHS), "test accuracy")
    chess = clcentroid.load(setup.path("chess"))
    settings = [("neighborhood", name) for name in ("L5", "L9", "C9", "C13")]
    for option, value in settings + [("replacement", share) for share in (0.1, 0.4, 0.8)]:
        histories, scores = [], []
        for seed, train, test in splits(chess, 5, 0.2):
            model = setup.trained("psbml", train, seed=seed, patience=0, **{option: value})
            histories.append(model.history)
            scores.append(accuracy(model, test))
        epochs = np.mean(histories, axis=0)[EPOCHS]
        cells = [f"{100 * error:.1f} ({rows:.0f})" for _, rows, error in epochs]
        print_row(f"{option} {value}", *cells, np.mean(scores))
