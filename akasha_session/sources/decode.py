"""Turn a line of JSON into a wire shape, keeping whatever can be kept of a damaged one."""

import json
import re
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")

_MAX_MISFITS = 16
_MISFIT_PATH = re.compile(r" - at `\$(.+)`$")
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")

#: What a msgspec decoder raises for a line that needs `salvage`.
DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)


def loads(text: bytes | str) -> Any:
    """Parse JSON that may hold a BOM, raw control characters or lone surrogates; raise ValueError."""
    try:
        return msgspec.json.decode(text)
    except DECODE_ERRORS:
        pass
    try:
        value = json.loads(
            text if isinstance(text, str) else text.decode("utf-8-sig", "replace"), strict=False
        )
        # Half an emoji cannot be stored or printed, so it becomes "?".
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def decode(line: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    """Decode a line, or what can be salvaged of it; raise ValueError."""
    try:
        return decoder.decode(line)
    except DECODE_ERRORS:
        if (salvaged := salvage(line, cast("type[T]", decoder.type))) is None:
            raise ValueError("the line is not a row of this log") from None
        return salvaged


def salvage(line: bytes | str, shape: type[T]) -> T | None:
    """Decode a line, leaving out the fields whose type is not the one we know."""
    try:
        value = loads(line)
    except ValueError:
        return None
    for _ in range(_MAX_MISFITS):
        try:
            return msgspec.json.decode(msgspec.json.encode(value), type=shape)
        except msgspec.ValidationError as error:
            if not (path := _MISFIT_PATH.search(str(error))):
                break
            *parents, leaf = [name or int(index) for name, index in _PATH_STEP.findall(path[1])]
            holder = value
            for step in parents:
                holder = holder[step]
            del holder[leaf]
        except RecursionError:
            break
    return None
