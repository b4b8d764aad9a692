"""The page, in headless Chromium."""

import re

import pytest

from akasha_session import Memory
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.prose import prose
from support.serving import CHROMIUM, chromium, mounted, serving

expect = pytest.importorskip("playwright.sync_api", reason="install playwright to test the page").expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium or Chrome on PATH")

MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1"> <b>walrus</b>'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, data = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("data")
    book = Logbook(home, "long", cwd="/srv/harbour")
    replies = {
        70: "Let me look once more. " * 80,
        85: f"{prose(8000)} 🌊🌊 The lighthouse keeps UTC.",
    }
    for turn in range(1, 101):
        _, last = book.exchange(f"Step {turn}", replies.get(turn) or prose(500, bold=turn // 2, seed=turn))
        if turn == 20:
            book.compact(2, last)

    book = Logbook(home, "markup", cwd="/srv/<b>bold", time=1_700_000_000_000)
    book.start_turn()
    book.user(MARKUP)
    book.tool(MARKUP, {"command": MARKUP}, MARKUP)
    book.assistant(
        f"{MARKUP}\n\n# {MARKUP}\n\n| a | **b** |\n|-|-|\n| {MARKUP} | `c` |\n\n```\n{MARKUP}\n```", MARKUP
    )
    book.end_turn()

    with StubHost(data) as host:
        for scope in ("ann", "bob"):
            host.turn(user=f"{scope} 的潮汐表", text=f"Only {scope} sees this.", session="twin", scope=scope)
    with serving(data, home) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def blank(browser):
    """A tab in which no script may fail, and the policy may have nothing to block."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield tab
    assert faults == []


@pytest.fixture
def page(blank, server):
    blank.goto(server.link)
    expect(blank.locator("#tally")).to_have_text("4 sessions")
    return blank


def turn(page, number):
    return page.locator(f".turn[data-turn='{number}']")


def open_long(page):
    page.get_by_role("link", name="Step 1").click()
    expect(page.locator(".findings")).to_contain_text("1 loop")


def test_a_hit_opens_at_its_match_and_survives_a_reload(page):
    page.get_by_role("searchbox").fill("lighthouse")
    expect(page.locator("#results mark")).to_have_text("lighthouse")
    page.locator("#results li a").click()
    for _ in ("opened", "reloaded"):
        expect(turn(page, 85).locator(".target mark")).to_be_in_viewport()
        expect(page.locator(".outline [aria-current]")).to_contain_text("Turns 81–88")
        expect(page.get_by_role("searchbox")).to_have_value("lighthouse")
        page.reload()


def test_a_click_on_the_plot_goes_to_that_turn(page):
    open_long(page)
    expect(turn(page, 1)).to_contain_text("folded by compaction")
    expect(page.locator(".plot .band")).to_have_count(4)

    page.locator(".plot .tick", has_text="50").click()
    expect(turn(page, 50).get_by_text("Step 50")).to_be_in_viewport()
    expect(turn(page, 50).locator(".folded")).to_have_count(0)
    page.locator(".plot .loop").click()
    expect(turn(page, 70).get_by_text("Loop: repeats itself")).to_be_in_viewport()
    page.locator(".plot .compaction path").last.click()
    expect(turn(page, 20).get_by_text("Compacted")).to_be_in_viewport()
    page.go_back()
    expect(turn(page, 70)).to_be_in_viewport()


def test_scrolling_loads_turns_both_ways_and_keeps_the_place(page, server):
    page.goto(f"{server.base}#session=long&turn=50")
    expect(turn(page, 49)).to_be_attached()
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", "50")
    expect(turn(page, 30)).to_have_count(0)
    for number in (42, 34, 57, 65):
        turn(page, number).evaluate("turn => turn.scrollIntoView()")
        expect(page).to_have_url(re.compile(f"turn=({number}|{number - 1})$"))
    numbers = page.locator(".turn").evaluate_all("turns => turns.map(turn => Number(turn.dataset.turn))")
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_markup_in_a_log_stays_text(page):
    page.get_by_role("searchbox").fill("walrus")
    expect(page.locator("#results .snippet").first).to_contain_text("<b>walrus</b>")
    page.locator("#results li a").first.click()
    expect(page.locator(".intent .text")).to_have_text(MARKUP)
    for closed in reversed(page.locator(".segment:not([open]) > summary").all()):
        closed.click()
    expect(page.locator(".process .text")).to_have_text(MARKUP)
    expect(page.locator(".conclusion td").first).to_have_text(MARKUP)
    expect(page.locator(".conclusion pre")).to_have_text(MARKUP)
    expect(page.locator(".outline .gist")).to_contain_text("<script>")
    expect(page.locator("body :is(script, b, img[onerror])")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_the_keyboard_is_enough(page):
    page.keyboard.press("/")
    page.keyboard.type("lighthouse")
    expect(page.locator("#tally")).to_have_text("1 hit")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".transcript")).to_be_focused()
    expect(page.locator(".findings")).to_contain_text("1 loop")
    for key in ("Shift+Tab", "Home", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(turn(page, 2).get_by_text("Step 2")).to_be_in_viewport()


def test_filters_narrow_the_list(page):
    page.get_by_text("Filters").first.click()
    page.get_by_label("Project").select_option("/srv/harbour")
    expect(page.locator("#tally")).to_have_text("1 session")
    page.get_by_label("Folded only").check()
    page.get_by_role("searchbox").fill("step")
    page.wait_for_url(re.compile("q=step"))
    page.reload()
    expect(page.locator("#tally")).to_have_text("20 hits")
    page.get_by_text("Filters").first.click()
    page.get_by_role("button", name="Clear filters").click()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#tally")).to_have_text("Best 80 hits")
    page.get_by_role("searchbox").fill("xyzzyqq")
    expect(page.locator("#results")).to_contain_text("No matches")


def test_sessions_that_share_an_id_open_apart_on_a_narrow_screen(page):
    page.set_viewport_size({"width": 390, "height": 800})
    for scope in ("ann", "bob"):
        page.get_by_role("link", name=f"{scope} 的潮汐表").click()
        expect(page.locator(".conclusion .text")).to_have_text(f"Only {scope} sees this.")
        page.get_by_role("link", name="All sessions").click()


def test_the_token_leaves_the_address_and_is_sent_only_as_a_header(blank, server):
    requests = []
    blank.on("request", lambda request: requests.append(request))
    blank.goto(server.link)
    open_long(blank)
    assert server.token not in blank.url
    for request in requests[1:]:
        assert request.url.startswith(server.base)
        assert server.token not in request.url + request.headers.get("referer", "")


def test_errors_say_what_to_do(blank, server):
    blank.goto(server.base)
    expect(blank.get_by_role("alert")).to_contain_text("Open the link that akasha-session serve printed")
    blank.goto(f"{server.link}#session=nobody")
    expect(blank.locator("main").get_by_role("alert")).to_contain_text("'nobody'")


def test_a_mounted_page_starts_empty_and_follows_the_logs(blank, tmp_path):
    with Memory(tmp_path / "data", tmp_path) as memory, mounted(memory) as server:
        blank.goto(f"{server.base}#token={server.token}")
        expect(blank.locator("#results")).to_contain_text("No sessions yet")
        book = Logbook(tmp_path)
        book.exchange("First light")
        blank.get_by_role("button", name="Refresh").click()
        blank.get_by_role("link", name="First light").click()
        expect(turn(blank, 1)).to_be_visible()
        book.exchange("Second wind")
        blank.get_by_role("button", name="Refresh").click()
        blank.get_by_role("button", name="This session has changed").click()
        expect(turn(blank, 2)).to_contain_text("Second wind")
    blank.get_by_role("searchbox").fill("light")
    expect(blank.get_by_role("alert").first).to_contain_text("The server does not answer")
