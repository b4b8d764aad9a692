"""A plugin that reminds, cuts and refuses on cue, so that a host can be tested apart from the detectors."""

from akasha_hookspecs import Cancel, Refuse, hookimpl


class Steering:
    """Cut a stream at "AGAIN", twice with a note, and refuse a call whose arguments hold "FORBIDDEN"."""

    NOTE = "You were repeating yourself."
    REFUSAL = "That call is refused."

    def __init__(self):
        self.reminders = []
        self.cuts = 0

    @hookimpl
    def akasha_reminder(self, event):
        return self.reminders.pop(0) if self.reminders else None

    @hookimpl
    def akasha_stream_chunk(self, event):
        if "AGAIN" not in event.text:
            return None
        self.cuts += 1
        return Cancel(reason="looping", note=self.NOTE) if self.cuts <= 2 else Cancel(reason="gave up")

    @hookimpl
    def akasha_tool_call(self, event):
        return Refuse(reason=self.REFUSAL) if "FORBIDDEN" in event.arguments else None
