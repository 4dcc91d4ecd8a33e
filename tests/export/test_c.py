import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from export.cases import assert_agrees, case, described
from export.running import STRICT_C, run_c
from helpers import gcc

from clcentroid import Attribute, Instances
from clcentroid.export.c.constants import COORDINATES, constant_bytes, constants
from clcentroid.scoring import Curve, Largest, Number, Softmax, Sum


@pytest.mark.parametrize(
    "name",
    [
        "cooperative",
        "compact",
        "offset",
        "version1",
        "j48",
        "mads",
        pytest.param("single", marks=pytest.mark.slow),
    ],
)
def test_the_stated_size_is_that_of_the_compiled_constants(name):
    model, _ = case(name)
    model.export("model.c")
    gcc(*STRICT_C, "-c", "model.c")
    symbols = subprocess.check_output(["nm", "-S", "model.o"], text=True)
    sizes = re.findall(r"^\w+ (\w+) [^tT] ", symbols, re.M)
    size = constant_bytes(model.export_description())
    assert sum(int(text, 16) for text in sizes) == size
    assert f"The constants take {size:,} bytes" in Path("model.c").read_text()
    assert set(re.findall(r" U (\w+)", symbols)) <= {
        "exp",
        "log",
        "pow",
        "rint",
        "floor",
        "fmin",
        "memset",
    }


@pytest.mark.parametrize("largest", [0.001, 127.9, 128, 65504])
def test_16_bit_numbers_are_exact(largest):
    halves = np.arange(0, 2**15 - 2**10, 31, np.uint16).view(np.float16)
    lines = np.concatenate([halves[halves < largest], -halves[1:4], np.float16([largest])])
    count = len(lines)
    scores = Sum([Curve(0, np.arange(count))], lines[:, None], [Largest(np.arange(1))], np.zeros(1))
    model = described([Attribute("x"), Attribute("y")], scores, Number(), None, True)
    rows = Instances([Attribute("x")], [np.arange(count) * 1.0], class_index=None)
    assert run_c(model, rows).predicted == lines.tolist()


def test_a_limit_on_bytes_halves_the_coordinates():
    plain, compact = (
        constants(case(n)[0].export_description()) for n in ("cooperative", "compact")
    )
    for name in COORDINATES:
        assert (plain[name].itemsize, compact[name].itemsize) == (4, 2)
        np.testing.assert_array_equal(plain[name], compact[name])


def test_large_coordinates_are_added_in_double_precision():
    """Floats would lose the 0.001 between lines that cancel."""
    curves = [Curve(index, np.arange(2.0)) for index in range(2)]
    table = np.float16([[0, 0], [0, 60000], [0, 0], [0, -60000]])
    scores = Sum(curves, table, [Largest(np.arange(2))], np.zeros(2))
    attributes = [Attribute("a"), Attribute("b"), Attribute("y", "nominal", "ab")]
    rows = Instances(attributes[:2], [[0.9 + 0.001 / 60000], [0.9]], class_index=None)
    (shares,) = run_c(described(attributes, scores, Softmax()), rows).probabilities
    assert np.log(shares[1] / shares[0]) == pytest.approx(0.001, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["-O2"], ["-O3", "-march=native"], ["-Os"]], ids=str)
@pytest.mark.parametrize("name", ["cooperative", "compact", "offset", "j48"])
def test_optimising_brings_no_warning_and_no_change(name, flags):
    model, rows = case(name)
    assert_agrees(run_c(model, rows, flags=flags), model, rows)
