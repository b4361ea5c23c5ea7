"""Each test of the HTML report runs in Chromium and in Firefox."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.browser import LAPTOP, launch
from support.cli import steelyard

TIMEOUT_MS = 30_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with sync_playwright() as playwright:
        launched = launch(playwright, request.param, home=tmp_path_factory.mktemp("home"))
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context()


@pytest.fixture(scope="session")
def reports():
    """The report of each scenario, so that its run is made once."""
    return {}


@pytest.fixture
def show(context, server, reports):
    """Opens the report of a scenario: a function that leaves a run in `run`, or writes report.html itself.

    In the end, no page may have fetched anything, logged an error or run a model's script.
    """
    pages = []
    troubles = []

    def note_request(request):
        if not request.url.startswith(("data:", *(path.as_uri() for path in reports.values()))):
            troubles.append(request.url)

    def open_report(scenario, screen=LAPTOP, address=""):
        if scenario not in reports:
            reports[scenario] = _report_of(scenario, server)
        page = context.new_page()
        pages.append(page)
        page.set_default_timeout(TIMEOUT_MS)
        page.set_viewport_size(screen)
        page.on("request", note_request)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.goto(reports[scenario].as_uri() + address)
        return page

    yield open_report
    for page in pages:
        assert page.evaluate("window.ran") is None
        page.close()
    assert not troubles


def _report_of(scenario, server):
    folder = Path(scenario.__name__).resolve()
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        scenario(server)
        if not Path("report.html").exists():
            steelyard("show", "run", "-o", "report.html", "--format", "html")
    assert str(folder) not in (folder / "report.html").read_text()
    return folder / "report.html"
