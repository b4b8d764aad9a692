"""A tour that needs no host, key or data."""

import time
from collections.abc import Callable
from contextlib import suppress

import click

from akasha_session.cli import demo_script as script
from akasha_session.cli.common import Options, command
from akasha_session.cli.output import print_json
from akasha_session.cli.replay import language_option
from akasha_session.errors import NotFound
from akasha_session.search import SearchResult
from akasha_session.testing.stub_host import FakeClock, StubHost

_SCOPE = "demo"
_SESSION = "billing-migration"
_DAY_SECONDS = 86_400
_TURN_SECONDS = 150


@command
@language_option
def demo(options: Options, language: str) -> None:
    """Play a scripted session that shows the bar, density, a loop, a compaction, reminders and search.

    Nothing is kept, unless you give --data-dir.
    """
    clock = FakeClock(time.time() - 2 * _DAY_SECONDS)
    with StubHost(options.data_dir, store=options.store or "sqlite", clock=clock, language=language) as host:
        found = _Tour(host, (lambda _: None) if options.json else click.echo).run()
        if options.json:
            bar = host.context(_SESSION, scope=_SCOPE)
            print_json({"observations": host.observations, "bar": bar, "hits": found.hits})


class _Tour:
    def __init__(self, host: StubHost, say: Callable[[str], None]) -> None:
        self._host = host
        self._say = say
        self._seen = 0
        self._bar = ""

    def run(self) -> SearchResult:
        host, memory = self._host, self._host.akasha.memory_for(_SCOPE)
        with suppress(NotFound):
            memory.forget(scope=_SCOPE)  # an earlier demo in the same data directory
        for turn in script.EARLIER:
            self._play(turn, "invoice-numbers")
        host.tick(_DAY_SECONDS)
        self._seen = len(host.observations)

        self._heading(
            "A long session begins. The model is shown the bar, which changes only when its meaning does."
        )
        for number, turn in enumerate(script.LONG, 1):
            self._play(turn, _SESSION)
            self._say(f"{number:>3}. {turn.user}")
            self._tell_news()

        self._heading("The host compacts the session, and the model loses the details.")
        host.compact(_SESSION, summary=script.SUMMARY, scope=_SCOPE)
        self._note("summary", script.SUMMARY, "white")
        self._tell_news()

        self._heading(
            "The summary has dropped the user's rule. Before the next request, a reminder brings it back."
        )
        reminder = host.reminder(_SESSION, scope=_SCOPE)
        self._tell_news()
        reply = script.HEEDING if script.RULE in reminder else script.HEEDLESS
        self._play(script.Turn(script.TEMPTATION, reply), _SESSION)
        self._note("user", script.TEMPTATION, "white")
        self._note("model", reply, "white")
        self._seen = len(host.observations)

        self._heading(
            "A command fails as it did in yesterday's session, and the model is told what worked then."
        )
        self._note("failed", script.NO_PYTEST[2].partition("\n")[0], "red")
        self._play(
            script.Turn("Go on.", "All 42 tests pass.", tools=(script.NO_PYTEST, script.FIX)), _SESSION
        )
        self._tell_news()

        self._heading(f'A search for "{script.QUESTION}" brings back what was folded.')
        found = memory.search(script.QUESTION, session=_SESSION, folded=True, limit=2)
        for hit in found.hits:
            self._note(f"turn {hit.turn}", hit.snippet, "green")
        self._play(script.AFTERWARDS, _SESSION)
        return found

    def _play(self, turn: script.Turn, session: str) -> None:
        self._host.turn(turn.user, turn.text, turn.reasoning, session, tools=turn.tools, scope=_SCOPE)
        self._host.tick(_TURN_SECONDS)

    def _tell_news(self) -> None:
        for seen in self._host.observations[self._seen :]:
            if seen["kind"] == "density" and seen["bold"]:
                self._note(
                    "density", f"{seen['rate']} bold marks per 1,000 characters: {seen['tag']}", "yellow"
                )
            elif seen["kind"] == "reminder":
                for number, line in enumerate(seen["text"].splitlines()[1:-1]):
                    self._note("" if number else "reminder", line, "magenta")
            elif seen["kind"] == "loop-watch" and not seen.get("repeat"):
                hit = seen["hit"]
                self._note("loop", f'caught mid-stream, period {hit["period"]}: "{hit["excerpt"]}…"', "red")
        self._seen = len(self._host.observations)
        if (bar := self._host.context(_SESSION, scope=_SCOPE)) != self._bar:
            self._bar = bar
            self._note("bar", bar, "cyan")

    def _heading(self, text: str) -> None:
        self._say(click.style(f"\n{text}\n", bold=True))

    def _note(self, label: str, text: str, colour: str) -> None:
        body = click.wrap_text(text, width=100, initial_indent=" " * 14, subsequent_indent=" " * 14)
        self._say(f"     {click.style(f'{label:<9}', fg=colour)}{body.lstrip()}")
