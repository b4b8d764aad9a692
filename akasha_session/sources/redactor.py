"""Take secrets out of events, on their way from a source to anything that we store or return."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from akasha_hookspecs import history
from akasha_session.redaction import redact, redact_value
from akasha_session.redaction.injected import BlockCutter
from akasha_session.sources.decode import loads
from akasha_session.sources.surface import tokens_of

Rule = Callable[[str], str | None]


class Redactor:
    """Apply our own rules and then an app's, and cut `injected_blocks` out of prompts."""

    def __init__(self, rules: Iterable[Rule] = (), injected_blocks: Iterable[str] = ()) -> None:
        self._rules = tuple(rules)
        self._blocks = BlockCutter(tags) if (tags := tuple(injected_blocks)) else None
        self.text: Callable[[str], str] = self._by_all_rules if self._rules else redact

    def value(self, value: Any, name: str = "") -> Any:
        """Redact every string in a JSON value."""
        value = redact_value(value, name)
        return self._by_their_rules(value) if self._rules else value

    def json(self, text: str) -> str:
        """Redact field by field, which keeps JSON valid; anything else is redacted as text."""
        try:
            return msgspec.json.format(msgspec.json.encode(self.value(loads(text))), indent=0).decode()
        except (ValueError, RecursionError):
            return self.text(text)

    def event(self, event: history.Event) -> history.Event:
        """Redact an event in place, and return it."""
        text = self.text
        if isinstance(event, history.Message):
            event.tokens = tokens_of(event)
            if isinstance(event, history.Reply):
                event.reasoning = event.reasoning and text(event.reasoning)
            elif isinstance(event, history.Result):
                event.files = event.files and [text(path) for path in event.files]
            elif self._blocks and isinstance(event, (history.Prompt, history.Task)):
                event.text = self._blocks.cut(event.text)
            event.text = event.text and text(event.text)
            return event
        match event:
            case history.Call():
                event.name, event.arguments = text(event.name), self.json(event.arguments)
            case history.Summary() | history.Title() | history.Goal():
                event.text = text(event.text)
            case history.Todos():
                event.items = [(text(todo), text(status)) for todo, status in event.items]
            case history.TurnEnded(reason="completed", details=""):
                pass
            case history.TurnEnded():
                event.reason, event.details = text(event.reason), text(event.details)
            case history.Compacted(error=str(error)):
                event.error = text(error)
        return event

    def _by_all_rules(self, text: str) -> str:
        return str(self._by_their_rules(redact(text)))

    def _by_their_rules(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._by_their_rules(key): self._by_their_rules(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._by_their_rules(item) for item in value]
        if isinstance(value, bool) or not isinstance(value, str | int):
            return value
        text = str(value)  # a card number may well be a number
        for rule in self._rules:
            if (redacted := rule(text)) is not None:
                text = redacted.encode(errors="replace").decode()
        return value if text == str(value) else text
