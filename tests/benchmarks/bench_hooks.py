"""Time what a host pays: its hook calls, and the lag of its event loop during a first index."""

import asyncio
import shutil
import statistics
import time
from pathlib import Path

import pluggy

import akasha_hookspecs as events
from akasha_session import Akasha
from support.logbook import read_rows

TURN_CHARS = 10_000
TURNS = 60


class Empty:
    @events.hookimpl
    def akasha_stream_chunk(self, event):
        pass


def model_output(home):
    """Yield a turn's worth at a time of what the model wrote in the home."""
    text = ""
    for path in sorted(Path(home).glob("sessions/*/*/*.zstd")):
        for row in read_rows(path):
            text += f"{row.message.text}\n" if row.type == "assistant/message" and row.message.text else ""
            if len(text) >= TURN_CHARS:
                yield text[:TURN_CHARS]
                text = ""


def microseconds(call, *calls):
    """The mean over calls, each given by its keywords."""
    start = time.perf_counter()
    for keywords in calls:
        call(**keywords)
    return 1e6 * (time.perf_counter() - start) / len(calls)


def hook_costs(scratch, home):
    """Default settings: every built-in plugin, the journal and the worker. Figures are medians over turns."""
    bare = pluggy.PluginManager("akasha")
    bare.add_hookspecs(events.specs)
    bare.register(Empty())
    turns = []
    with Akasha(scratch / "hooks") as akasha:
        akasha.catch_up(60)
        hook, who = akasha.hook, {"session": "bench"}
        for turn, text in zip(range(1, TURNS + 1), model_output(home), strict=False):
            chunks = [
                {"event": events.StreamChunk(**who, text=text[at : at + 4])} for at in range(0, len(text), 4)
            ]
            message, end = events.AssistantMessage(**who, text=text), events.TurnEnd(**who, turn=turn)
            hook.akasha_turn_start(event=events.TurnStart(**who, turn=turn))
            hook.akasha_user_message(event=events.UserMessage(**who, text="Go on."))
            hook.akasha_stream_start(event=events.StreamStart(**who, turn=turn))
            costs = {
                "empty": microseconds(bare.hook.akasha_stream_chunk, *chunks),
                "chunk": microseconds(hook.akasha_stream_chunk, *chunks),
                "stream_end": microseconds(hook.akasha_stream_end, {"event": events.StreamEnd(**who)}),
                "assistant_message": microseconds(hook.akasha_assistant_message, {"event": message}),
                "turn_end": microseconds(hook.akasha_turn_end, {"event": end}),
                "prompt_context": microseconds(akasha.prompt_context, *[who] * 10),
            }
            turns.append(costs)
    return {
        name: {
            "us": round(statistics.median(costs[name] for costs in turns), 2),
            "empty_calls": round(statistics.median(costs[name] / costs["empty"] for costs in turns), 2),
        }
        for name in turns[0]
    }


async def p99_lag_ms(until):
    lags = []
    while not until():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        lags.append(1000 * (time.perf_counter() - start) - 1)
    return statistics.quantiles(lags, n=100)[98]


def event_loop_lag(scratch, home):
    end = time.monotonic() + 4
    idle = asyncio.run(p99_lag_ms(lambda: time.monotonic() > end))
    shutil.rmtree(scratch / "lag", ignore_errors=True)
    with Akasha(scratch / "lag", home) as akasha:
        busy = asyncio.run(p99_lag_ms(lambda: akasha.catch_up(0)))
    return {
        "idle_p99_ms": round(idle, 2),
        "indexing_p99_ms": round(busy, 2),
        "rise_ms": round(busy - idle, 2),
    }
