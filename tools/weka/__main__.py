"""Build the Weka package, for the Python that runs this command."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from clcentroid import ClcentroidError
from tools.weka.classes import OFFERED
from tools.weka.package import build_package

_ROOT = Path(__file__).parents[2]


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.weka", description=__doc__)
    parser.add_argument(
        "--weka-jar",
        type=Path,
        default=_ROOT / "build" / "weka" / "weka.jar",
        help="Weka's weka.jar (default: the one from tools/fetch-weka)",
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=_ROOT / "dist" / "clcentroid-weka.zip",
        help="the package to write (default: dist/clcentroid-weka.zip)",
    )
    parser.add_argument(
        "--also",
        nargs="+",
        default=[],
        type=str.lower,
        metavar="NAME",
        help=f"classifiers to offer besides {', '.join(OFFERED)}",
    )
    arguments = parser.parse_args()
    try:
        build_package(arguments.weka_jar, arguments.output, [*OFFERED, *arguments.also])
    except (ClcentroidError, OSError) as error:
        parser.exit(2, f"{error}\n")
    java = ["java", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", str(arguments.weka_jar)]
    manager = [*java, "weka.core.WekaPackageManager", "-offline"]
    print(f"Built {arguments.output}. To install it:")
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    print(join([*manager, "-install-package", str(arguments.output)]))


if __name__ == "__main__":
    main()
