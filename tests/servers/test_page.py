"""The page, in headless Chromium."""

import re
from importlib.resources import files
from types import SimpleNamespace

import attrs
import pytest

from akasha_session import Memory
from akasha_session.search import SearchResult
from akasha_session.testing import StubHost
from support.logbook import Logbook
from support.prose import prose
from support.serving import mounted, serving

expect = pytest.importorskip("playwright.sync_api", reason="install playwright to test the page").expect
expect.set_options(timeout=30_000)

MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1"> <b>walrus</b>'
POWERS = "2**10 plus 2**20 is **large**, as in src/**/a and b/**/c. In C++ we can count each cent."
SCATTERED = (
    f"A trellis comes first. {prose(9000)}\n\nThe **north** trellis carries\nclimbing roses. {prose(900)}"
)
ODD_NAME = "a+b &c=%41#\ud83d 潮"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, data = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("data")
    book = Logbook(home, "long", cwd="/srv/harbour")
    replies = {
        70: prose(3000) + " Let me look once more." * 80,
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

    book = Logbook(home, "trunk", cwd="/srv/garden", time=1_710_000_000_000)
    book.exchange("Plan the garden", "**Yes**")
    book.start_turn()
    book.user("Dig")
    book.tool("bash", {"command": "cat <<END\n🌊\n\nsoil\nEND"}, "clay\n\nand stones")
    book.assistant(POWERS)
    book.end_turn("max-tokens")
    left = book.fork("left")
    left.start_turn()
    left.user("Try roses")
    left.tool("write", {"file_path": "/srv/garden/beds.md", "content": "roses"}, "Created")
    left.tool("bash", {"command": "rm /srv/garden/beds.md"}, "")
    left.tool("bash", {"command": "water roses"}, "no hose\n[exit code: 2]")
    left.assistant(SCATTERED)
    left.end_turn("error", error={"message": "The <b>pump</b> is overloaded"})
    book.fork("right").exchange("Try beans")
    helper = Logbook(home, "helper", time=book.time, origin="subagent", parentSession="trunk")
    helper.event("session/title", {"title": "Soil survey"})
    helper.exchange("Test the soil")

    with StubHost(data) as host:
        host.turn(user="An odd name", text="It opens all the same.", session=ODD_NAME, scope=ODD_NAME)
        for scope in ("ann", "bob"):
            host.turn(user=f"{scope} 的潮汐表", text=f"Only {scope} sees this.", session="twin", scope=scope)
        host.compact("twin", scope="bob")
        host.turn(user="And then?", text="That is all.", session="twin", scope="bob")
    with serving(data, home) as client:
        yield client


@pytest.fixture
def page(blank, server):
    blank.goto(server.link)
    expect(blank.locator("#tally")).to_have_text("8 sessions")
    return blank


def turn(page, number):
    return page.locator(f".turn[data-turn='{number}']")


def open_long(page):
    page.locator("#results").get_by_role("link", name="Step 1").click()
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
    expect(turn(page, 70).locator(".target")).to_contain_text("Loop: repeats itself")
    expect(turn(page, 70).get_by_text("Step 70")).not_to_be_in_viewport()
    page.locator(".plot .compaction path").last.click()
    expect(turn(page, 20).get_by_text("The story so far.").last).to_be_in_viewport()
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
    for key in ("Shift+Tab", "Shift+Tab", "Home", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(turn(page, 2).get_by_text("Step 2")).to_be_in_viewport()


def test_filters_narrow_the_list(page):
    page.get_by_text("Filters").first.click()
    page.get_by_role("combobox", name="Project").select_option("/srv/harbour")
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
        expect(page.locator(".conclusion .text").first).to_have_text(f"Only {scope} sees this.")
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
    expect(blank.locator("#outage")).to_contain_text("Open the link that akasha-session serve printed")
    blank.goto(f"{server.link}#session=nobody")
    expect(blank.locator("main").get_by_role("alert")).to_contain_text("'nobody'")


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    expect(page.locator("#tally")).to_contain_text("hit")
    return page.locator("#results li a")


@pytest.mark.parametrize("width", [1280, 700])
def test_the_outline_and_both_ends_are_a_key_away(blank, server, width):
    blank.set_viewport_size({"width": width, "height": 800})
    blank.goto(f"{server.link}#session=long&turn=50")
    expect(blank.locator(".outline [aria-current]")).to_be_attached()
    blank.locator(".transcript").focus()
    for key in ("Tab", "Enter"):
        blank.keyboard.press(key)
    expect(blank.locator(".outline a:focus")).to_contain_text("Turns 49–56")
    for key in ("ArrowDown", "Enter"):
        blank.keyboard.press(key)
    expect(turn(blank, 57).get_by_text("Step 57")).to_be_in_viewport()
    expect(blank.locator("main :focus")).to_be_visible()

    for key in ("o", "Escape"):
        blank.keyboard.press(key)
    expect(blank.locator(".transcript")).to_be_focused()
    blank.keyboard.press("End")
    expect(turn(blank, 100).locator(".conclusion")).to_be_in_viewport(ratio=0.99)
    blank.keyboard.press("Home")
    expect(turn(blank, 1).get_by_text("Step 1")).to_be_in_viewport()


def test_the_outline_follows_the_parts_of_one_long_turn(blank, tmp_path):
    book = Logbook(tmp_path)
    book.start_turn()
    for step in range(100):
        book.tool("bash", {"command": f"make part{step}"}, "done")
    book.end_turn()
    with Memory(tmp_path / "data", tmp_path) as memory, mounted(memory) as server:
        blank.goto(f"{server.link}#session=s1")
        leaves = blank.locator(".outline a:has(.gist)")
        leaves.nth(1).click()
        expect(blank.locator(".target summary")).to_contain_text("part40")
        expect(leaves.nth(1)).to_have_attribute("aria-current", "true")
        blank.keyboard.press("Escape")
        blank.keyboard.press("Home")
        expect(leaves.first).to_have_attribute("aria-current", "true")


def test_a_family_is_linked_both_ways_and_its_forks_differ(page):
    expect(page.locator("#results .fork")).to_have_text(["Try roses", "Try beans"])
    page.locator("#results a", has_text="Plan the garden").last.click()
    family = page.locator(".family")
    family.get_by_role("link", name="Soil survey").click()
    expect(family).to_contain_text("Subagent of")
    family.get_by_role("link", name="Plan the garden").click()
    family.get_by_role("link", name="Try beans").click()
    expect(turn(page, 3).get_by_text("Try beans")).to_be_in_viewport()
    expect(page.locator(".turn:has(h2 :text('inherited'))")).to_have_count(2)
    expect(turn(page, 2).locator(".divider")).to_be_visible()


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("north trellis", "trellis north trellis"),
        ('"carries climbing roses"', "carries climbing roses"),
        ("C++", "C++"),
    ],
)
def test_a_hit_opens_at_its_snippet_and_marks_only_what_matched(page, query, marked):
    search(page, query).first.click()
    marks = page.locator(".target mark")
    expect(marks.last).to_be_in_viewport()
    assert " ".join(marks.all_inner_texts()).split() == marked.split()


def test_a_reload_and_the_back_button_keep_the_place(page, server):
    hits = search(page, "step")
    page.get_by_role("button", name="Show more").click()
    hits.nth(70).click()
    chosen = hits.nth(70).inner_text()
    page.reload()
    expect(page.locator("#results [aria-current]")).to_be_in_viewport()
    assert page.locator("#results [aria-current]").inner_text() == chosen
    page.go_back()
    expect(page.locator(".overview")).to_be_visible()
    page.go_back()
    expect(page.locator("#tally")).to_have_text("8 sessions")
    expect(page.get_by_role("searchbox")).to_be_empty()


def test_stars_that_are_no_bold_stay_and_the_raw_text_is_offered(blank, server):
    blank.goto(f"{server.link}#session=trunk")
    reply = turn(blank, 2).locator(".conclusion .text")
    expect(reply).to_have_text(POWERS.replace("**large**", "large"))
    blank.get_by_role("button", name="Raw text").click()
    for _ in ("pressed", "reloaded"):
        expect(reply).to_have_text(POWERS)
        blank.reload()


def test_a_turn_tells_its_calls_parts_and_why_it_ended(blank, server):
    blank.goto(f"{server.link}#session=trunk")
    blank.locator(".action summary").click()
    expect(blank.get_by_role("group", name="Arguments")).to_have_text("command: cat <<END 🌊 soil END")
    expect(blank.get_by_role("group", name="Result")).to_have_text("clay and stones")
    expect(turn(blank, 2).locator(".ending")).to_have_text("The reply reached the token limit.")
    expect(blank.locator(".plot .unjudged")).to_be_visible()
    expect(blank.locator(".plot .dot")).to_have_count(0)
    blank.goto(f"{server.base}#session=left&turn=3")
    expect(turn(blank, 3).locator(".ending")).to_contain_text("The <b>pump</b> is overloaded")


def test_a_folded_turn_leads_to_its_summary(page):
    open_long(page)
    turn(page, 1).get_by_role("link", name="folded by compaction").click()
    expect(turn(page, 20).locator(".summary .text")).to_be_in_viewport()


def test_any_text_will_do_for_an_id_and_a_scope(page):
    page.get_by_role("link", name="An odd name").click()
    page.reload()
    expect(page.locator(".conclusion .text")).to_have_text("It opens all the same.")


def test_a_call_leads_to_its_files_history_and_back(blank, server):
    blank.goto(f"{server.link}#session=left&turn=3")
    blank.locator("summary", has_text="write").click()
    blank.get_by_role("link", name="History of beds.md").click()
    expect(blank.locator("#results .change")).to_have_text(
        ["rm /srv/garden/beds.md", "write /srv/garden/beds.md"]
    )
    blank.locator("#results li a", has_text="removed").click()
    expect(blank.locator(".target")).to_contain_text("rm /srv/garden/beds.md")


def test_search_filters_by_call_and_says_when_it_has_only_parts(page):
    hits = search(page, "roses zeppelin")
    expect(page.locator(".notes")).to_contain_text("Nothing has the whole query")
    expect(hits.first).to_contain_text("Lacks: zeppelin")
    page.get_by_text("Filters").first.click()
    page.get_by_role("combobox", name="Outcome").select_option("failed")
    expect(hits).to_have_text([re.compile("no hose")])
    page.get_by_role("button", name="Clear filters").click()
    for field, value in (("Tool", "write"), ("File", "beds.md")):
        page.get_by_role("textbox", name=field).fill(value)
        expect(hits).to_have_text([re.compile("Created")])
    page.get_by_role("combobox", name="Host").select_option("journal")
    expect(page.locator("#results")).to_contain_text("No matches")


def test_a_reminder_stands_in_its_turn_and_in_no_other_scope(blank, server):
    blank.goto(f"{server.link}#session=twin&scope=bob")
    turn(blank, 2).get_by_text("given to the model after a compaction").click()
    expect(turn(blank, 2).locator(".intent + .reminder .body")).to_contain_text("bob 的潮汐表")
    blank.goto(f"{server.base}#session=twin&scope=ann")
    expect(blank.locator(".conclusion .text")).to_have_text("Only ann sees this.")
    expect(blank.locator(".reminder")).to_have_count(0)


def test_the_overview_adds_up_by_project_host_and_day_and_leads_to_loops(page):
    def row(table, name):
        return page.get_by_role("table", name=table).get_by_role("row", name=name).locator("td")

    page.get_by_role("link", name="All", exact=True).click()
    expect(row("Project", "garden").first).to_have_text("2")
    expect(row("Project", "harbour")).to_have_text(["100", "10K", "0", "0", "1K", "1", re.compile("[1-9]")])
    expect(row("Host", "Python apps").first).to_have_text("4")
    expect(row("Day", "2024")).to_have_text(["5", "500", "0", "0", "50", "0", "0"])

    page.get_by_role("table", name="Host").get_by_role("link", name="Python apps").click()
    expect(page.locator("#tally")).to_have_text("3 sessions")
    expect(page.locator(".loop-list a")).to_have_count(0)
    page.get_by_role("link", name="Python apps ×").click()
    page.locator(".loop-list a").click()
    expect(turn(page, 70).locator(".target")).to_be_in_viewport()


def test_the_page_speaks_chinese_when_asked_or_expected(page, browser, server):
    page.get_by_role("button", name="中文").click()
    expect(page.locator("#tally")).to_have_text("8 个会话")
    expect(page.get_by_role("searchbox")).to_have_attribute("placeholder", "搜索所有会话")
    page.get_by_role("button", name="English").click()
    expect(page.locator("#tally")).to_have_text("8 sessions")
    with browser.new_context(locale="zh-CN") as context:
        tab = context.new_page()
        tab.goto(f"{server.link}#session=trunk")
        expect(turn(tab, 2).get_by_role("link")).to_have_text("第 2 轮")


def test_every_text_has_its_translation_and_no_other_has(page):
    static = files("akasha_session.servers") / "static"
    scripts = "".join(file.read_text("utf-8") for file in static.iterdir() if file.name.endswith(".js"))
    markup = re.sub("<(noscript|title)>.*", "", (static / "index.html").read_text("utf-8"))
    texts = {re.sub(r"\$\{.*?\}", "{}", text) for text in re.findall(r"\bt`(.*?)`", scripts)}
    texts |= {f"{{}} {noun}s" for noun in re.findall(r'\bcount\([\w.]+, "(\w+)"', scripts)}
    texts |= {text.strip() for text in re.findall(r">\s*(\w[^<]+)<", markup)} - {"Akasha"}
    texts |= set(re.findall(r'(?:title|placeholder|aria-label)="(.+?)"', markup))
    chinese = dict(page.evaluate("import('./static/chinese.js').then(({ CHINESE }) => [...CHINESE])"))
    flags = {field.name: True for field in attrs.fields(SearchResult) if field.default is False}
    for hits in ([], [SimpleNamespace(by_meaning=True)]):
        texts |= set(SearchResult(query="", hits=hits, lexical_only="why", **flags).notes())
    assert {re.sub(r"\{\d\}", "{}", text) for text in chinese} == texts
    for text, translation in chinese.items():
        assert sorted(re.findall(r"\{\d\}", translation)) == re.findall(r"\{\d\}", text)
