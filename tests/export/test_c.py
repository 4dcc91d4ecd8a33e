import re
import subprocess
from pathlib import Path

import pytest
from export.cases import case
from export.running import STRICT_C

from clcentroid.classifiers.description.constants import constant_bytes


@pytest.mark.parametrize("name", ["cooperative", "offset", "version1", "single", "j48"])
def test_the_stated_size_is_that_of_the_compiled_constants(name):
    model, _ = case(name)
    model.export("model.c")
    subprocess.run([*STRICT_C, "-c", "model.c"], check=True)
    symbols = subprocess.check_output(["nm", "-S", "model.o"], text=True)
    sizes = re.findall(r"^\w+ (\w+) [^tT] ", symbols, re.M)
    size = constant_bytes(model.export_description())
    assert sum(int(text, 16) for text in sizes) == size
    assert f"The constants take {size:,} bytes" in Path("model.c").read_text()
    assert set(re.findall(r" U (\w+)", symbols)) <= {"exp", "log", "pow", "rint", "fmin", "memset"}
