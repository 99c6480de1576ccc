"""One browser for all tests of the page."""

import os

import pytest

from tests.lab.browser import Browser, chromium

from .fleets import campus, page_of, report_of


@pytest.fixture(scope="package")
def browser():
    if not (program := chromium()):
        if os.environ.get("CI"):
            pytest.fail("Under CI nothing is left out, and these tests need Chromium.", pytrace=False)
        pytest.skip("chromium is not on PATH")
    with Browser(program) as browser:
        yield browser


@pytest.fixture(scope="package")
def usual_page(tmp_path_factory):
    return page_of(report_of(campus()), tmp_path_factory.mktemp("campus"))


@pytest.fixture
def show(browser, usual_page, tmp_path):
    """Opens a report, by default the campus's. The page must ask for nothing, and raise no error."""

    def show(report=None, **options):
        assert browser.complaints == []
        show.page = page_of(report, tmp_path) if report else usual_page
        browser.open(show.page, **options)

    browser.events.clear()
    yield show
    assert (browser.evaluate("window.ran"), browser.complaints) == (None, [])
    assert browser.requests == [show.page.as_uri()]
