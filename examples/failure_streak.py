"""A third-party plugin: tell the model when its tool calls keep failing.

Pass `FailureStreak()` in `plugins=[...]`, or have it found once your package is installed:

    [project.entry-points.akasha]
    failure-streak = "failure_streak:FailureStreak"
"""

from akasha_hookspecs import Observations, PromptContext, ToolResult, TurnEnd, hookimpl


class FailureStreak:
    def __init__(self, limit: int = 3) -> None:
        self.limit = limit
        self.streaks: dict[tuple[str, str], int] = {}

    @hookimpl
    def akasha_startup(self, observations: Observations) -> None:
        self.observations = observations

    @hookimpl
    def akasha_tool_result(self, event: ToolResult) -> None:
        key = event.scope, event.session
        self.streaks[key] = self.streaks.get(key, 0) + 1 if event.is_error else 0
        if self.streaks[key] == self.limit:
            self.observations.emit("failure-streak", event.session, event.scope, failures=self.limit)

    @hookimpl
    def akasha_prompt_context(self, event: PromptContext) -> str | None:
        if self.streaks.get((event.scope, event.session), 0) >= self.limit:
            return "Several tool calls in a row have failed. Read the errors before trying again."
        return None

    @hookimpl
    def akasha_turn_end(self, event: TurnEnd) -> None:
        self.streaks.pop((event.scope, event.session), None)
