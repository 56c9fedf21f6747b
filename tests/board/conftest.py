import pytest
from playwright.sync_api import sync_playwright

from support.boards import RECORDED
from support.browser import CHROMIUM, built


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """Any error, blocked script or missing file fails the test, and so does a request that leaves the site."""
    local = ("file:", "http://127.0.0.1")
    with browser.new_context() as context:
        page = context.new_page()
        page.faults = faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages") / "project"


@pytest.fixture(scope="session")
def site(folder):
    """Of the recorded entries on `mini`."""
    return built(RECORDED, folder, "--suite", "mini")
