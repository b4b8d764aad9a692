"""Turn the hooks of Claude Code and Codex into our events, and our plugins' answers into theirs."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from attrs import Factory, define

import akasha_hookspecs as live
from akasha_session._recent import Recent
from akasha_session.errors import AkashaError
from akasha_session.hosts.coding_agents.config import AgentConfig
from akasha_session.hosts.serving import TOOL_PREFIX, answer_call
from akasha_session.runtime import Akasha
from akasha_session.sources.decode import loads
from akasha_session.tools import offered

#: What a hook received, and what it answers.
Fields = Mapping[str, Any]

#: How long a prompt waits for the index to catch up: a session's first one, and a later one.
_FIRST_WAIT_SECONDS, _WAIT_SECONDS = 1.5, 0.06
_STOP_NOW = "No more tools will run in this turn: end it, and tell the user what blocks you."
_LOG_END_BYTES = 1 << 18
#: Claude Code gives a batch's results no flag, only such words.
_CLAUDE_FAILURE = re.compile(r"Exit code -?[1-9]|<tool_use_error>|Error: |File does not exist")


@define
class _Session:
    id: str
    turn: int = 0
    is_in_turn: bool = False
    is_prompted: bool = False
    #: The bar that the model has. Each line that we add stays in its history, so none is repeated.
    bar: str = ""
    #: The tool of each call that has no result yet.
    calls: dict[str, str] = Factory(dict)
    refused: set[str] = Factory(set)
    #: The latest call of this turn, unless its batch has ended.
    latest_call: str | None = None
    #: Why this turn should have ended. Codex lets no hook end one, so its calls are refused instead.
    verdict: str = ""

    def is_amid_reply(self, host: str) -> bool:
        """Tell whether a call comes with the one before it. Only Claude Code says where a batch ends."""
        return self.latest_call is not None and (host == "claude-code" or self.latest_call in self.calls)


class AgentHooks:
    """Serve the sessions of one host process. No failure reaches the host."""

    def __init__(self, config_path: str) -> None:
        self._config_path = config_path
        self._akasha = Akasha(**AgentConfig.read(Path(config_path)).keywords())
        self._hook, self._tools = self._akasha.hook, offered(self._akasha.settings.tools)
        self._sessions: Recent[str, _Session | None] = Recent(lambda: None)
        self._asker: str | None = None
        self._handlers: dict[str, Callable[[_Session, Fields], Fields]] = {
            "SessionStart": self._compacted,
            "UserPromptSubmit": self._prompted,
            "PreToolUse": self._calling,
            "PostToolUse": self._returned,
            "PostToolBatch": self._batch_returned,
            "Stop": self._stopped,
        }

    def list_tools(self) -> list[Fields]:
        hints = {"readOnlyHint": True, "openWorldHint": False}
        return [
            {"name": t.name, "description": t.description, "inputSchema": t.parameters, "annotations": hints}
            for t in self._tools
        ]

    def use_tool(self, call: Fields) -> tuple[str, bool]:
        """Answer the model's call with a text, and whether that is an error."""
        session = _thread_of(call) or self._asker
        return answer_call(self._akasha, str(call.get("name")), call.get("arguments"), session)

    def hear(self, call: Fields) -> Fields:
        """Answer a hook."""
        try:
            fields = call["arguments"]
            return self._handlers[fields["hook_event_name"]](self._session(fields, _thread_of(call)), fields)
        except Exception as error:
            self._akasha.signals.report_failure("agent-hooks", error)
            return {}

    def _session(self, fields: Fields, thread: str | None) -> _Session:
        """Find the session by the id that its log has. A subagent's hooks carry its parent's."""
        top = fields["session_id"]
        name = thread or (f"agent-{fields['agent_id']}" if fields.get("agent_id") else top)
        if not (session := self._sessions.get(name)):
            if not self._sessions:
                self._akasha.signals.emit("host-connected", config=self._config_path)
            session, parent = _Session(name), None if name == top else top
            start = live.SessionStart(session=name, cwd=fields["cwd"], parent=parent, subagent=bool(parent))
            self._hook.akasha_session_start(event=start)
            if not parent:
                self._akasha.catch_up(_FIRST_WAIT_SECONDS)
                self._resume(session, fields)
        self._sessions.put(name, session)
        return session

    def _resume(self, session: _Session, fields: Fields) -> None:
        """Go on from what an earlier process left in the session's log."""
        memory = self._akasha.memory_for()
        with suppress(AkashaError):
            turns = [turn for turn in memory.turns(session.id) if turn.ended]
            session.turn = turns[-1].turn if turns else 0
            # Codex tells of a compaction only with the next prompt, and forgets to if it is closed before.
            is_untold = fields["host"] == "codex" and fields["hook_event_name"] != "SessionStart"
            if is_untold and turns and turns[-1].compactions:
                self._hook.akasha_compaction_end(event=live.CompactionEnd(session=session.id))

    def _compacted(self, session: _Session, fields: Fields) -> Fields:
        session.bar = ""
        self._hook.akasha_compaction_end(event=live.CompactionEnd(session=session.id))
        return self._context(session, fields, with_bar=True)

    def _prompted(self, session: _Session, fields: Fields) -> Fields:
        self._end_turn(session, "aborted")  # an interrupted turn has no hook
        if session.is_prompted:
            self._akasha.catch_up(_WAIT_SECONDS)
        session.is_prompted = True
        self._begin_turn(session)
        if not (prompt := fields["prompt"]).startswith("<task-notification>"):
            self._hook.akasha_user_message(event=live.UserMessage(session=session.id, text=prompt))
        return self._context(session, fields, with_bar=True)

    def _calling(self, session: _Session, fields: Fields) -> Fields:
        if refusal := self._screen(session, fields, fields["host"]):
            return {**_decision("deny", refusal), **_stop(session, fields)}
        is_ours = fields["tool_name"] in [TOOL_PREFIX + tool.name for tool in self._tools]
        if is_ours and fields["host"] == "claude-code":
            self._asker = session.id  # the call itself names no session
            return _decision("allow", "akasha-session's tools only read its index")
        return {}

    def _screen(self, session: _Session, call: Fields, host: str) -> str:
        """Tell the plugins of a call, and give the reason if it is not to be run."""
        call_id, name, arguments = call["tool_use_id"], call["tool_name"], call["tool_input"]
        self._begin_turn(session)
        for patch in [other for other, tool in session.calls.items() if tool == "apply_patch"]:
            self._result(session, patch, "The patch did not apply.", is_error=True)  # no hook says so
        if name == "apply_patch" and isinstance(arguments, dict):  # as in the log: it is no shell's command
            arguments = {"input": arguments.get("command")}
        refusal = ""
        if not session.verdict:
            if not session.is_amid_reply(host):
                self._hook.akasha_assistant_message(event=live.AssistantMessage(session=session.id))
            session.latest_call = call_id
            text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
            event = live.ToolCall(session=session.id, call_id=call_id, name=name, arguments=text)
            answers, session.calls[call_id] = self._hook.akasha_tool_call(event=event), name
            if not (refusal := next((a.reason for a in answers if isinstance(a, live.Refuse)), "")):
                return ""
            self._result(session, call_id, refusal, is_error=True)
        session.refused.add(call_id)
        return f"{session.verdict}. {_STOP_NOW}" if session.verdict else refusal

    def _returned(self, session: _Session, fields: Fields) -> Fields:
        call_id, response = fields["tool_use_id"], fields["tool_response"]
        if fields["tool_name"] == "Bash":
            has_failed = _has_command_failed(fields["transcript_path"], call_id)
        else:
            has_failed = isinstance(response, dict) and bool(response.get("isError"))
        self._result(session, call_id, *_content_of(response), is_error=has_failed)
        return self._context(session, fields)

    def _batch_returned(self, session: _Session, fields: Fields) -> Fields:
        refusal = ""
        for call in loads(fields["tool_calls"]):
            call_id, (text, media) = call["tool_use_id"], _content_of(call.get("tool_response"))
            if call_id not in session.calls and call_id not in session.refused:
                # The host turned its arguments down before any hook saw them.
                refusal = self._screen(session, call, fields["host"]) or refusal
            self._result(session, call_id, text, media, is_error=bool(_CLAUDE_FAILURE.match(text)))
        session.latest_call = None
        return {**self._context(session, fields, refusal), **_stop(session, fields)}

    def _stopped(self, session: _Session, fields: Fields) -> Fields:
        reply = live.AssistantMessage(session=session.id, text=fields["last_assistant_message"] or "")
        self._hook.akasha_assistant_message(event=reply)
        self._end_turn(session, "completed")
        self._hook.akasha_agent_idle(event=live.AgentIdle(session=session.id))
        return {}  # context here would force another request

    def _result(self, session: _Session, call_id: str, text: str, media: str = "", *, is_error: bool) -> None:
        if session.calls.pop(call_id, None) is not None:
            result = live.ToolResult(
                session=session.id, call_id=call_id, text=text, is_error=is_error, media=media
            )
            for answer in self._hook.akasha_tool_result(event=result):
                if isinstance(answer, live.Cancel):
                    session.verdict = answer.reason

    def _begin_turn(self, session: _Session) -> None:
        if not session.is_in_turn:
            session.turn, session.is_in_turn = session.turn + 1, True
            self._hook.akasha_turn_start(event=live.TurnStart(session=session.id, turn=session.turn))

    def _end_turn(self, session: _Session, reason: str) -> None:
        if session.is_in_turn:
            session.is_in_turn, session.verdict, session.calls, session.refused = False, "", {}, set()
            session.latest_call = None
            self._hook.akasha_turn_end(
                event=live.TurnEnd(session=session.id, turn=session.turn, reason=reason)
            )

    def _context(
        self, session: _Session, fields: Fields, note: str = "", *, with_bar: bool = False
    ) -> Fields:
        parts = [self._akasha.reminder(session.id), note]
        if with_bar and (bar := self._akasha.prompt_context(session.id)) != session.bar:
            session.bar = bar
            parts.insert(0, bar)
        if not (text := "\n\n".join(filter(None, parts))):
            return {}
        return {"hookSpecificOutput": {"hookEventName": fields["hook_event_name"], "additionalContext": text}}


def _thread_of(call: Fields) -> str | None:
    """Give the session that Codex names in each call."""
    thread = (call.get("_meta") or {}).get("threadId")
    return thread if isinstance(thread, str) else None


def _decision(decision: str, reason: str) -> Fields:
    verdict = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


def _stop(session: _Session, fields: Fields) -> Fields:
    may_stop = session.verdict and fields["host"] == "claude-code"
    return {"continue": False, "stopReason": session.verdict} if may_stop else {}


def _content_of(response: object) -> tuple[str, str]:
    """Give a result's words, and a digest of the rest of it, such as pictures."""
    blocks = response.get("content") if isinstance(response, dict) else response
    if not (isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks)):
        return response if isinstance(response, str) else json.dumps(response, ensure_ascii=False), ""
    words = [str(block["text"]) for block in blocks if "text" in block]
    rest = [block for block in blocks if "text" not in block]
    return "\n".join(words), f"{crc32(json.dumps(rest).encode()):08x}" if rest else ""


def _has_command_failed(log: str | None, call_id: str) -> bool:
    """Look in the end of Codex's log for the exit code that its hook leaves out."""
    with suppress(OSError, ValueError, LookupError), Path(log or os.devnull).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_END_BYTES))
        for line in reversed(file.read().split(b"\n")):
            if call_id.encode() in line and b'"CommandExecution"' in line:
                return bool(loads(line)["payload"]["item"]["exit_code"])
    return False
