"""Run one or more suites, and print their tables as Markdown."""

import argparse
from importlib import import_module
from pathlib import Path

from tools.benchmark.common import Setup

SUITES = {
    "forest": "the accuracy of cooperative against a random forest's",
    "footprint": "its size and speed against the forest's",
    "prototypes": "its accuracy against k-means and GLVQ with as many prototypes",
    "objectives": "what each of its objectives gains",
    "ablation": "what each of its parts contributes",
    "cross_fit": "sads over it, cross-fitted, against j48",
    "kernel": "the fitness kernel against a float32 matrix product, and Numba",
    "fits": "a whole single fit against sequential C, pyswarms and, on a GPU, PyTorch",
    "scaling": "its time and memory by rows and attributes",
    "overhead": "the time of a small stepwise fit outside kernels",
    "tree": "the time of evaluate j48 against Weka's",
    "batching": "the base fits of mads, batched and one by one",
    "boosting": "psbml over each base, beside the paper's table 2",
    "boosting_peers": "AdaBoost and LightGBM on the same splits, beside the paper's table 3",
    "spatial": "psbml on the circle, and by neighbourhood and replacement",
    "jobs": "psbml's time by number of jobs, and its memory",
    "bridge": "cross-validation through the Weka package against evaluate",
    "loading": "reading ARFF against pyarrow and liac-arff, in time and memory",
    "experiment": "compare with one job and with two",
    "bayes": "the agreement of naive-bayes with Weka's",
}
SPEED = ["kernel", "fits", "scaling", "overhead"]


def _module_of(suite: str) -> str:
    (file,) = Path(__file__).parent.glob(f"*/{suite}.py")
    return f"tools.benchmark.{file.parent.name}.{suite}"


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tools.benchmark",
        description="\n".join(f"{name:16} {text}" for name, text in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "suites",
        nargs="+",
        choices=[*SUITES, "speed"],
        metavar="SUITE",
        help=f"speed: {', '.join(SPEED)}",
    )
    parser.add_argument("--data", type=Path, help="folder of NAME.arff.gz files")
    parser.add_argument("--sets", nargs="+", default=[], help="only these data sets")
    parser.add_argument("--device", help="as for clcentroid train")
    parser.add_argument("--jobs", type=int, default=1, help="processes for the boosting suites")
    parser.add_argument("--pictures", type=Path, default=Path("build"), help="folder for plots")
    arguments = parser.parse_args()
    for suite in (
        one for name in arguments.suites for one in (SPEED if name == "speed" else [name])
    ):
        print(f"\n## {suite}: {SUITES[suite]}\n", flush=True)
        import_module(_module_of(suite)).run(
            Setup(
                arguments.data, arguments.sets, arguments.device, arguments.jobs, arguments.pictures
            )
        )


if __name__ == "__main__":
    main()
