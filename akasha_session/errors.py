"""The errors that callers are meant to handle."""

_MAX_NAMED = 5


class AkashaError(Exception):
    """A failure whose message names the cause and is fit to show to a user."""


class InvalidInput(AkashaError, ValueError):
    """A setting or argument that cannot be used."""


class NotFound(AkashaError, LookupError):
    """No such session, scope or row."""


class StoreError(AkashaError):
    """The index cannot be opened, read or written."""


class StoreAway(StoreError):
    """The database server is slow or cannot be reached. That may pass by itself."""


class LoopCancelled(AkashaError):
    """The run was stopped because the model was looping, as `on_loop` asks."""


class MissingExtra(AkashaError, ImportError):
    """A feature whose libraries, those of an extra, are not installed."""

    def __init__(self, feature: str, cause: ImportError, extra: str = "serve") -> None:
        super().__init__(
            f'{feature} needs the {extra} extra: pip install "akasha-session[{extra}]" ({cause})'
        )


def require_counts(least: int = 0, /, **values: int) -> None:
    """Raise `InvalidInput` for the first value that is not a whole number from `least` up."""
    for name, value in values.items():
        if not isinstance(value, int) or value < least:
            raise InvalidInput(f"{name} must be a whole number from {least} up, not {value!r}")


def ambiguous(name: str, found: list[tuple[str, str]]) -> InvalidInput:
    """Make the error for a name that fits several sessions, each given by its scope and id."""
    same_id = len({session for _, session in found}) == 1
    names = [f"scope {scope}" if same_id else session for scope, session in found[:_MAX_NAMED]]
    advice = "name the scope" if same_id else "give more of the id"
    return InvalidInput(f"{name!r} fits {len(found)} sessions ({', '.join(names)}): {advice}")
