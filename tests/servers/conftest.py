import pytest

from support.serving import CHROMIUM, chromium


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium or Chrome on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def blank(browser):
    """A tab in which no script may fail, and the policy may have nothing to block."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-GB") as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield tab
    assert faults == []
