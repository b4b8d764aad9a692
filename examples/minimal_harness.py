"""Embed akasha-session in a harness of your own. Run: python examples/minimal_harness.py"""

import tempfile
from collections.abc import Iterator

from akasha_hookspecs import (
    AssistantMessage,
    StreamChunk,
    StreamEnd,
    StreamStart,
    TurnEnd,
    TurnStart,
    UserMessage,
)
from akasha_session import Akasha


def model(prompt: str) -> Iterator[str]:
    """Stand in for a streaming model."""
    reply = "Store times in UTC, and convert them for display." if "times" in prompt else "You are welcome."
    for word in reply.split():
        yield f"{word} "


def run_turn(akasha: Akasha, session: str, turn: int, prompt: str) -> str:
    hook = akasha.hook
    hook.akasha_turn_start(event=TurnStart(session=session, turn=turn))
    hook.akasha_user_message(event=UserMessage(session=session, text=prompt))

    reply = ""
    hook.akasha_stream_start(event=StreamStart(session=session, turn=turn))
    # The bar goes last, so that a change of it spoils no cached prefix.
    for delta in model(f"{prompt}\n\n{akasha.prompt_context(session)}"):
        reply += delta
        if hook.akasha_stream_chunk(event=StreamChunk(session=session, text=delta)):
            break  # a plugin asks to cancel, as with on_loop="cancel"
    hook.akasha_stream_end(event=StreamEnd(session=session))

    hook.akasha_assistant_message(event=AssistantMessage(session=session, text=reply))
    hook.akasha_turn_end(event=TurnEnd(session=session, turn=turn))
    return reply


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Akasha(data_dir=folder) as akasha:
        run_turn(akasha, "monday", 1, "How should we store times?")
        run_turn(akasha, "monday", 2, "Thanks.")
        akasha.catch_up(timeout=30)  # indexing runs in the background; a real host need not wait

        print(akasha.prompt_context("tuesday"))
        for hit in akasha.memory_for().search("why UTC?").hits:
            print(f"{hit.session}, turn {hit.turn}: {hit.snippet}")
