"""The page while its logs grow, and while its server stops, hangs and comes back."""

import signal

import pytest

from akasha_session import Memory
from support.embedding_server import embedding_server
from support.logbook import START_MS, Logbook
from support.prose import prose
from support.real_dsh import ScriptedModel, Step, offline_dsh
from support.serving import mounted, serving

expect = pytest.importorskip("playwright.sync_api", reason="install playwright to test the page").expect
expect.set_options(timeout=30_000)


@pytest.fixture
def server(data_dir, home):
    with Memory(data_dir, home) as memory, mounted(memory) as client:
        yield client


def test_an_empty_home_gives_next_steps_until_a_log_comes(blank, server, home):
    blank.goto(f"{server.base}#token={server.token}")
    expect(blank.locator("main")).to_contain_text(str(home))
    expect(blank.locator("main")).to_contain_text("akasha-session demo")
    Logbook(home).exchange("First light")
    expect(blank.get_by_role("link", name="First light")).to_be_visible()
    expect(blank.get_by_role("heading", name="Overview")).to_be_visible()


def test_a_new_log_joins_the_list_and_no_row_is_doubled(blank, server, home):
    for number in range(45):
        Logbook(home, f"s{number}", time=START_MS - 60_000 * number).exchange(f"Old {number}")
    blank.goto(server.link)
    chosen = blank.locator("#results").get_by_role("link", name="Old 30")
    chosen.click()
    place = chosen.bounding_box()
    Logbook(home, "new", time=START_MS + 60_000).exchange("Newcomer")
    titles = blank.locator("#results .title")
    expect(titles.first).to_have_text("Newcomer")
    expect(chosen).to_be_focused()
    assert chosen.bounding_box() == pytest.approx(place, abs=1)
    blank.get_by_role("button", name="Show more").click()
    expect(titles).to_have_text(["Newcomer", *(f"Old {number}" for number in range(45))])


def test_an_open_session_grows_and_stays_as_the_reader_left_it(blank, server, home):
    book = Logbook(home)
    book.start_turn()
    first, call = book.user("Build it"), book.call("bash", {"command": "make"})
    book.flush()
    blank.goto(f"{server.link}#session=s1")
    blank.get_by_text("no result", exact=True).click()
    book.result(call, "all built")
    last = book.assistant(prose(5000))
    book.end_turn()
    book.exchange("Ship it", "Shipped.")
    expect(blank.get_by_role("group", name="Result")).to_have_text("all built")
    expect(blank.get_by_text("Shipped.", exact=True)).to_be_in_viewport()

    blank.keyboard.press("Home")
    book.compact(first, last)
    expect(blank.get_by_role("link", name="folded by compaction")).to_be_in_viewport()
    expect(blank.locator(".findings")).to_contain_text("1 compaction")
    expect(blank.locator(".outline .range")).to_have_text("Turns 1–2")


def test_the_page_says_when_the_server_is_gone_and_carries_on_when_it_is_back(blank, data_dir, home):
    Logbook(home).exchange("First light", "At six.")
    outage = blank.locator("#outage")
    with serving(data_dir, home) as first:
        blank.goto(first.link)
        expect(blank.locator("#tally")).to_have_text("1 session")
    expect(outage).to_contain_text("The server does not answer")
    blank.get_by_role("link", name="First light").click()
    blank.get_by_role("searchbox").fill("six")
    expect(blank.locator(".failure")).to_have_count(2)

    with serving(data_dir, home, "--port", str(first.port)) as second:
        expect(outage).to_contain_text("It prints a new one each time it starts")
        blank.context.new_page().goto(second.link)
        expect(blank.locator(".conclusion .text")).to_have_text("At six.")
        expect(blank.locator("#tally")).to_have_text("1 hit")
        expect(outage).to_be_empty()
        expect(blank.locator(".failure")).to_have_count(0)


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="Windows cannot suspend a process by a signal")
def test_a_hung_server_is_noticed(blank, data_dir, home):
    Logbook(home).exchange("First light", "At six.")
    with serving(data_dir, home) as server:
        blank.goto(server.link)
        expect(blank.locator("#tally")).to_have_text("1 session")
        server.process.send_signal(signal.SIGSTOP)
        try:
            blank.get_by_role("link", name="First light").click()
            expect(blank.locator("main").get_by_text("Loading…")).to_be_visible()
            expect(blank.locator("#outage")).to_contain_text("The server does not answer")
        finally:
            server.process.send_signal(signal.SIGCONT)
        expect(blank.locator(".conclusion .text")).to_have_text("At six.")
        expect(blank.locator("#outage")).to_be_empty()


def test_a_hit_by_meaning_says_so_and_a_failing_embedder_is_named(blank, data_dir, home):
    pytest.importorskip("numpy")
    Logbook(home).exchange("ship parcel street", "Noted.")
    with embedding_server() as embeddings, Memory(data_dir, home, embedder=embeddings.embedder) as memory:
        memory.index()
        with mounted(memory) as server:
            blank.goto(f"{server.link}#q=delivery")
            expect(blank.locator("#results li").first).to_contain_text("Near in meaning")
    with serving(data_dir, home) as server:
        blank.goto(f"{server.link}#q=parcel")
        expect(blank.locator(".notes")).to_contain_text("by words alone, not by meaning.Reason: ")
        expect(blank.locator("#results mark")).to_have_text("parcel")


def test_projects_of_one_name_are_told_apart_by_their_last_folders(blank, server, home):
    for number, cwd in enumerate(["/srv/shop/web/api", "/srv/blog/web/api", "/srv/old/api", "/srv/docs"]):
        Logbook(home, f"s{number}", cwd=cwd).exchange("Hello")
    blank.goto(server.link)
    names = blank.get_by_role("table", name="Project").get_by_role("link")
    expect(names).to_have_count(4)
    assert set(names.all_inner_texts()) == {"shop/web/api", "blog/web/api", "old/api", "docs"}


def test_the_page_follows_the_real_dsh(blank, server, home):
    pytest.importorskip("deepseek_harness", reason="deepseek-harness-sdk is not installed")
    blank.goto(server.link)
    with ScriptedModel() as model, offline_dsh(home, model) as dsh:
        model.script("High water is at noon.")
        dsh.run("When is high water?", session_id="tides")
        blank.get_by_role("link", name="When is high water").click()
        expect(blank.locator(".conclusion .text")).to_have_text("High water is at noon.")
        model.script(Step(tool="read", arguments={"file_path": "tides.txt"}), "There is no table.")
        dsh.run("Check the table.", session_id="tides")
        expect(blank.locator(".conclusion .text").last).to_have_text("There is no table.")
        expect(blank.locator(".action summary")).to_contain_text("tides.txt")
        expect(blank.locator("#results li")).to_contain_text("2 turns")
