"""Why a run stopped, and why a session was left."""

from attrs import frozen

from akasha_session.errors import AkashaError

NOT_CONFIGURED = "repo-not-configured"
NOT_UNLOCKED = "repo-not-unlocked"
NON_FF = "non-ff-pull"
BUSY = "repo-busy"
PULL_FAILED = "degraded-pull:git pull failed"
NO_UPSTREAM = "degraded-pull:no upstream set"
NO_SESSIONS = "degraded-pull:sessions dir not found"

_EXITS = {
    NOT_CONFIGURED: 2,
    NOT_UNLOCKED: 4,
    "degraded-pull": 5,
    "output-unparsed": 6,
    NON_FF: 7,
    "ps-script-missing": 8,
    "spawn-failed": 8,
    "timeout": 8,
    "script-exit": 8,
    BUSY: 9,
}


class Stopped(AkashaError):
    """A run cannot go on. `reason` is for programs, and the message for people."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.exit = next((code for start, code in _EXITS.items() if reason.startswith(start)), 1)

    @classmethod
    def of(cls, error: "Stopped | OSError") -> "Stopped":
        return error if isinstance(error, Stopped) else cls("io-error", str(error))


class Leave(AkashaError):
    """One session must stay as it is."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@frozen
class Left:
    """A session that was not copied, and why."""

    session: str
    reason: str
    detail: str

    @classmethod
    def because(cls, session: str, error: Leave | OSError) -> "Left":
        return cls(session, error.reason if isinstance(error, Leave) else "io-error", str(error))


def fail_on_io_errors(left: list[Left]) -> None:
    if errors := [item for item in left if item.reason == "io-error"]:
        raise Stopped("io-error", f"cannot copy {len(errors)} of the sessions: {errors[0].detail}")
