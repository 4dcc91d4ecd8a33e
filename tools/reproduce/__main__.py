"""Reproduce tables 5.1 to 5.4 and figure 5.2 of Cresswell-Miley's report, as Markdown."""

import argparse
import sys
from pathlib import Path

from clcentroid import ClcentroidError
from tools.reproduce import tables
from tools.reproduce.boundaries import figure_5_2
from tools.reproduce.experiment import Experiment


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.reproduce", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of NAME.arff.gz files")
    parser.add_argument("--quick", action="store_true", help="two runs, on the smallest sets only")
    parser.add_argument("--runs", type=int, default=10, help="splits of each data set; at least 2")
    parser.add_argument("--sets", nargs="+", default=[], help="only these data sets")
    purpose = "folder for the figure, and for the stored runs from which it resumes"
    parser.add_argument("--output", type=Path, default=Path("build/reproduction"), help=purpose)
    parser.add_argument("--jobs", type=int, default=1, help="for all but the timed runs")
    parser.add_argument("--device", help="as for clcentroid train")
    arguments = parser.parse_args()

    arguments.output.mkdir(parents=True, exist_ok=True)
    experiment = Experiment(
        *(
            arguments.data,
            arguments.sets,
            arguments.quick,
            2 if arguments.quick else arguments.runs,
        ),
        *(arguments.output / "runs.sqlite", arguments.jobs, arguments.device),
    )
    try:
        tables.table_5_1(experiment)
        tables.table_5_2(experiment)
        tables.tree_table(experiment, "5.3", "sads")
        tables.tree_table(experiment, "5.4", "mads")
        figure_5_2(arguments.output / "figure-5.2.png", arguments.device)
    except ClcentroidError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
