"""The errors that callers are meant to handle."""


class AkashaError(Exception):
    """A failure whose message names the cause and is fit to show to a user."""


class InvalidInput(AkashaError, ValueError):
    """A setting or argument that cannot be used."""


class NotFound(AkashaError, LookupError):
    """No such session, scope or row."""


class StoreError(AkashaError):
    """The index cannot be opened, read or written."""
