"""The errors that callers are meant to handle."""


class AkashaError(Exception):
    """A failure whose message names the cause and is fit to show to a user."""


class InvalidInput(AkashaError, ValueError):
    """A setting or argument that cannot be used."""


class NotFound(AkashaError, LookupError):
    """No such session, scope or row."""


class StoreError(AkashaError):
    """The index cannot be opened, read or written."""


class LoopCancelled(AkashaError):
    """The run was stopped because the model was looping, as `on_loop` asks."""


class MissingExtra(AkashaError, ImportError):
    """A feature whose libraries, those of the `serve` extra, are not installed."""

    def __init__(self, feature: str, cause: ImportError) -> None:
        super().__init__(f'{feature} needs the serve extra: install "akasha-session[serve]" ({cause})')
