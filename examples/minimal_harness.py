"""Embed akasha-session in a harness of your own. Run: python examples/minimal_harness.py"""

import tempfile

from akasha_session import Akasha


def answer(session, history, prompt):
    """The whole harness: stream replies and run tools until the model is done."""
    history.append({"role": "user", "content": prompt})
    with session.turn(prompt) as turn:
        while True:
            text, calls = "", []
            for piece in model(turn.request(history), session.tools):  # with the bar and reminders
                if isinstance(piece, dict):
                    calls.append(piece)
                    continue
                text += piece
                if turn.chunk(piece):
                    break  # it is looping
            if not turn.reply(text):
                continue  # the next request tells the model why it is asked again
            history.append({"role": "assistant", "content": text, "tool_calls": calls})
            if not calls:
                return text
            for call in calls:
                result = turn.use_tool(call["id"], call["name"], call["arguments"], run_own_tool)
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def run_own_tool(name, arguments):
    return "Europe/Oslo"


def model(messages, tools):
    """Stand in for a streaming model, which yields words and tool calls."""
    last = messages[-1]["content"]
    if last.startswith("How should"):
        yield {"id": "call-1", "name": "server_time_zone", "arguments": {}}
    elif last.startswith("Which time zone"):
        yield {"id": "call-2", "name": tools[0].name, "arguments": {"query": "store times"}}
    elif last.startswith("Europe/Oslo"):
        yield from ("Store times ", "in UTC, ", "and show them in Oslo's time.")
    else:
        yield from ("My memory says:\n", last.partition("\n\n<system-reminder>")[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Akasha(data_dir=folder) as akasha:
        session, history = akasha.session("monday", scope="ann"), []
        print("> How should we store times?")
        print(answer(session, history, "How should we store times?"))

        history[:] = [{"role": "user", "content": "Summary: we talked about dates."}]
        session.compacted(history[0]["content"])
        akasha.catch_up(timeout=30)  # indexing runs in the background; a real host need not wait

        print("> Which time zone did we choose?")
        print(answer(session, history, "Which time zone did we choose?"))
