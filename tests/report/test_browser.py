"""The report in a real browser: it asks for nothing, runs nothing, and fits a phone."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, TINY

import clcentroid
from clcentroid import Instances, report

pytestmark = pytest.mark.slow

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
QUIET += "--disable-component-update --disable-sync"
# Anything that sticks out of the window, or text out of its card. Only the model's text may scroll.
OVERFLOWING = """[...document.querySelectorAll("body *:not(path, pre)")].filter(element => {
    const box = element.getBoundingClientRect(), card = element.parentElement.closest(".card");
    const room = (card || document.documentElement).getBoundingClientRect();
    return box.width && (box.right > room.right + 1 || box.left < room.left - 1);
}).map(element => element.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture
def subjects(loan_model, loans, penguins):
    classes = np.arange(520) % 26
    points = np.c_[classes % 6, classes // 6] + np.random.default_rng(0).normal(0, 0.3, (520, 2))
    letters = Instances.from_arrays(points, np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[classes])
    numeric = clcentroid.load_model(ROOT / "tests/models/saved/cooperative-v2-numeric.model")
    return [
        (loan_model, loans[400:]),
        (clcentroid.create("j48").build_classifier(loans[:400]), loans[400:]),
        (clcentroid.create("single", **TINY).build_classifier(letters), letters),
        (numeric, penguins),
    ]


def test_it_is_self_contained_and_fits(browser, subjects):
    # Without the page's own policy, so that escaping alone has to keep scripts and requests out.
    page, requests = browser.new_context(bypass_csp=True).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    for number, (model, test) in enumerate(subjects):
        report.save(model, path := Path(f"{number}.html").absolute(), test, by=[0, 1])
        requests.clear()
        page.goto(path.as_uri())
        folded = page.locator(".folded").all()
        for media in "print", "screen":
            page.emulate_media(media=media)
            assert {part.is_visible() for part in folded} <= {media == "print"}
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert all(part.is_visible() for part in folded)
        for width in 360, 1280:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(OVERFLOWING) == []
        assert requests == [path.as_uri()]
        assert page.locator("script, img").count() == 0
        assert page.title() == f"Predicting {model.header.class_attribute.name}"
        first = model.header.attributes[0].name
        assert first in page.inner_text("#importance")
