"""Everything a host can configure, checked once at start-up."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, get_args

from attrs import Attribute, field, fields_dict, frozen

from akasha_session.errors import InvalidInput
from akasha_session.paths import checked_path, data_dir_path
from akasha_session.redaction.injected import INJECTED_BLOCKS
from akasha_session.store.address import PostgresAddress, store_address
from akasha_session.tools import offered
from akasha_session.watch.density import THRESHOLDS, WINDOW_TURNS
from akasha_session.watch.hits import Sensitivity

Language = Literal["en", "zh"]
IndexMode = Literal["worker", "thread", "inline"]
OnLoop = Literal["observe", "notice", "cancel", "recover"]


def _must_be(
    description: str, test: Callable[[Any], object]
) -> Callable[[object, "Attribute[Any]", Any], None]:
    def validate(_: object, setting: "Attribute[Any]", value: Any) -> None:
        if not test(value):
            raise InvalidInput(f"{setting.name} must be {description}, not {value!r}")

    return validate


def _one_of(choices: object) -> Callable[[object, "Attribute[Any]", Any], None]:
    return _must_be(" or ".join(map(repr, get_args(choices))), lambda value: value in get_args(choices))


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _are_thresholds(value: object) -> bool:
    return (
        isinstance(value, tuple | list)
        and len(value) == len(THRESHOLDS)
        and all(map(_is_amount, value))
        and 0 < value[0] < value[1] < value[2]
    )


def _home(value: Path | str | None) -> Path | None:
    return checked_path("dsh_home", value, must_exist=True)


def _tags(value: Iterable[str] | None) -> tuple[str, ...]:
    if value is None:
        return INJECTED_BLOCKS
    tags = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(tag, str) for tag in tags):
        raise InvalidInput(f"injected_blocks must be names of tags, not {value!r}")
    return tags


_seconds = _must_be("a number of seconds, zero or more", _is_amount)
_flag = _must_be("True or False", lambda value: isinstance(value, bool))


@frozen(kw_only=True)
class Settings:
    """The keyword arguments of `Akasha`. The table in `docs/embedding.md` explains each."""

    data_dir: Path = field(default=None, converter=data_dir_path)
    store: PostgresAddress | None = field(default=None, converter=store_address)
    dsh_home: Path | None = field(default=None, converter=_home)
    journal: bool = field(validator=_flag)
    linked: bool = field(validator=_flag)
    entry_points: bool = field(default=True, validator=_flag)

    index_mode: IndexMode = field(default="worker", validator=_one_of(IndexMode))
    debounce_seconds: float = field(default=30, validator=_seconds)
    timer_seconds: float = field(default=240, validator=_seconds)
    backoff_seconds: float = field(default=300, validator=_seconds)
    embedder: str | None = field(
        default=None, validator=_must_be("text", lambda value: isinstance(value, str | None))
    )
    injected_blocks: tuple[str, ...] = field(default=None, converter=_tags)

    on_loop: OnLoop = field(default="observe", validator=_one_of(OnLoop))
    sensitivity: Sensitivity = field(default="normal", validator=_one_of(Sensitivity))
    density_turns: int = field(
        default=WINDOW_TURNS,
        validator=_must_be("a whole number above zero", lambda value: isinstance(value, int) and value > 0),
    )
    density_thresholds: tuple[float, ...] = field(
        default=THRESHOLDS, validator=_must_be("three rising rates", _are_thresholds)
    )

    remind_after_compaction: bool = field(default=True, validator=_flag)
    remind_new_session: bool = field(default=True, validator=_flag)
    remind_on_prompt: bool = field(default=True, validator=_flag)
    remind_on_failure: bool = field(default=True, validator=_flag)
    reminder_wait_seconds: float = field(default=0.05, validator=_seconds)

    language: Language = field(default="en", validator=_one_of(Language))
    tools: str | Sequence[str] = field(default="lean", validator=lambda _, __, value: offered(value))
    exact_bar: bool = field(default=False, validator=_flag)
    search_command: bool = field(default=False, validator=_flag)
    search_tool: str | None = field(
        default=None,
        validator=_must_be(
            "a tool's name of up to 64 characters",
            lambda value: value is None or (isinstance(value, str) and re.fullmatch(r"[\w.-]{1,64}", value)),
        ),
    )

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """Build settings from a user's keywords, naming any that is unknown."""
        if unknown := settings.keys() - (known := fields_dict(cls)):
            raise InvalidInput(f"unknown setting {min(unknown)!r}; the settings are {', '.join(known)}")
        return cls(**settings)

    @journal.default
    def _journal_unless_the_host_logs(self) -> bool:
        return self.dsh_home is None

    @linked.default
    def _linked_for_a_person(self) -> bool:
        return self.dsh_home is not None

    def reminder_wait(self, *, after_compaction: bool) -> float:
        """Give the seconds that a request waits for a reminder. A briefing is worth more than the others."""
        return self.reminder_wait_seconds * (10 if after_compaction else 1)

    def keeps_apart(self, scope: str) -> bool:
        """Tell whether sessions with this event scope may hear of no other session unasked."""
        # An app that names no scope may have many users. Whoever names a home of sessions is its one user.
        has_one_user = not self.journal or self.dsh_home or self.linked
        return scope.startswith("~session:") or not (scope or has_one_user)
