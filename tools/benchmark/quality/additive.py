"""`cooperative` without prototypes against an additive EBM, on the tables with two classes."""

from tools.benchmark.common import Setup
from tools.benchmark.quality.everyday import tables
from tools.benchmark.quality.glass_box import compare


def run(setup: Setup) -> None:
    splits = [split for split, *_ in tables(setup, "cls") if split.train.num_classes == 2]
    compare(setup, splits, {"max_centroids": 0}, {"interactions": 0})
