"""Turn a line of JSON into a wire shape, keeping whatever can be kept of a damaged one."""

import json
import re
from datetime import datetime
from typing import Annotated, Any, TypeVar, cast

import msgspec

T = TypeVar("T")
# A number out of these bounds is damage, which a store or a calendar may be unable to hold.
MAX_INT, MAX_MILLIS = 2**53, 2**47
Int = Annotated[int, msgspec.Meta(ge=-MAX_INT, le=MAX_INT)]
Millis = Annotated[int, msgspec.Meta(ge=0, le=MAX_MILLIS)]

_MAX_MISFITS = 16
_MISFIT_PATH = re.compile(r" - at `\$(.+)`$")
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")

#: What a msgspec decoder raises for a line that needs `salvage`.
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)


def milliseconds(time: datetime | None) -> int:
    """Count from 1970 to a row's time; 0 if it has none, or an impossible one."""
    try:
        since = round(time.timestamp() * 1000) if time else 0
    except (ValueError, OverflowError, OSError):
        return 0
    return since if 0 <= since <= MAX_MILLIS else 0


def loads(text: bytes | str) -> Any:
    """Parse JSON that may hold a BOM, raw control characters or lone surrogates; raise ValueError."""
    try:
        return msgspec.json.decode(text)
    except _DECODE_ERRORS:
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
    except _DECODE_ERRORS:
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
