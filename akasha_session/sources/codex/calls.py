"""Read Codex's tool calls and their outputs, which each version wraps in its own way."""

import re
import shlex
from zlib import crc32

import msgspec

from akasha_session.sources.codex.rows import Payload, dig
from akasha_session.sources.decode import MAX_INT, salvage

SHELL = "exec_command"
_SHELLS = (SHELL, "shell", "shell_command", "container.exec")
_OUTPUT_HEAD = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process |Script |Original token|Total output).*\n)+Output:\n*"
)
_EXIT_CODE = re.compile(r"(?:exited with code|Exit code:) (-?\d{1,10})")
#: The host gives a failure no flag, only such words.
_FAILURE = re.compile(
    r"(?:\w+ (?:verification )?failed\b|failed to |unsupported |aborted\b|(?:Command|Tool call) blocked by )"
)


def call_of(item: Payload) -> tuple[str, str]:
    """Give a call's name and its arguments as JSON."""
    name = item.name or SHELL
    if item.namespace and item.namespace.startswith("mcp__"):
        name = f"{item.namespace.removesuffix('__')}__{name}"
    if item.type == "custom_tool_call":
        return name, as_json({"input": item.input})
    arguments = (
        item.arguments if isinstance(item.arguments, str) else as_json(item.arguments or item.action or {})
    )
    if name in _SHELLS and (fields := salvage(arguments, dict)):
        command = fields.pop("cmd", None) or fields.pop("command", "")
        return name, as_json({"command": command_line(command), **fields})
    return name, arguments


def command_line(command: object) -> str:
    if not isinstance(command, list):
        return str(command)
    words = list(map(str, command))
    is_wrapped = len(words) > 2 and words[-2].lower() in ("-lc", "-c", "-command", "/c")
    return (
        words[-1]
        if is_wrapped and words[0].removesuffix(".exe").endswith(("sh", "shell", "cmd"))
        else shlex.join(words)
    )


def read_output(output: object) -> tuple[str, int | None, bool]:
    """Give an output's text without the host's heading, its exit code, and whether it tells of a failure."""
    if isinstance(output, str) and output.startswith('{"output":'):
        wrapped = salvage(output, dict)
        if isinstance(code := dig(wrapped, "metadata", "exit_code"), int) and abs(code) <= MAX_INT:
            return str(dig(wrapped, "output")), code, False
    parts = output if isinstance(output, list) else [output]
    texts = (part if isinstance(part, str) else dig(part, "text") or dig(part, "message") for part in parts)
    text = "\n".join(_unwrapped(text) for text in texts if isinstance(text, str))
    if head := _OUTPUT_HEAD.match(text):
        code = _EXIT_CODE.search(head[0])
        return text[head.end() :], int(code[1]) if code else None, head[0].startswith("Script failed")
    return text, None, bool(_FAILURE.match(text))


def _unwrapped(text: str) -> str:
    """Take a command's output out of the record, with its ever new id, in which the model's code got it."""
    output = dig(salvage(text, dict), "output") if text.startswith('{"chunk_id":') else None
    return output if isinstance(output, str) else text


def media_of(output: object) -> str:
    pictures = (dig(part, "image_url") for part in output) if isinstance(output, list) else ()
    return "".join(f"{crc32(str(picture).encode()):08x}" for picture in pictures if picture)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
