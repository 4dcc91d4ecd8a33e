import numpy as np
import pytest

import clcentroid
from clcentroid import Attribute, Instances

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror="document.title=1">'


@pytest.fixture(scope="session")
def loans():
    """Under names that are markup. Debt raises the risk, and the last attribute says nothing."""
    random = np.random.default_rng(0)
    debt, job, noise = random.lognormal(size=1000), random.integers(0, 3, 1000), random.random(1000)
    is_bad = 2 * np.log(debt) + 2 * (job == 1) + random.logistic(size=1000) > 1
    attributes = [
        Attribute(SCRIPT),
        Attribute("$x$ {{ 7 * 7 }}", "nominal", ["a\nb", IMAGE, "W" * 200]),
        Attribute("noise"),
        Attribute("</title>&amp;", "nominal", ["<b>good", "</style>bad"]),
    ]
    return Instances(attributes, [debt, job, noise, is_bad * 1], relationname=SCRIPT)


@pytest.fixture(scope="session")
def loan_model(loans):
    return clcentroid.create("cooperative", effort="fast", epochs=40).build_classifier(loans[:400])
