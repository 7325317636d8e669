import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LAPTOP = {"viewport": {"width": 1366, "height": 1200}}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=30_000)  # a busy machine is no failure
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser):
    """Open a report. The test fails if the page asks for anything but itself, or logs an error."""
    contexts, problems = [], []

    def open_page(path, **device):
        contexts.append(browser.new_context(offline=True, **LAPTOP | device))
        page, address = contexts[-1].new_page(), path.absolute().as_uri()
        page.on("request", lambda sent: sent.url == address or problems.append(sent.url))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
