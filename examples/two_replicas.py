"""Serve one conversation from two processes that share only PostgreSQL.

Run: AKASHA_STORE=postgresql://user:password@host/database python examples/two_replicas.py
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from uuid import uuid4

from akasha_session import Akasha


@cache
def akasha():
    """Make one for each process, and keep it."""
    return Akasha(store=os.environ["AKASHA_STORE"], index_mode="thread")


def chat(customer, conversation, prompt):
    """Handle a request. The scope comes from your own authentication, never from the model."""
    with akasha().session(conversation, scope=customer).turn(prompt) as turn:
        reply = "I have made a note of that."  # ask your model here, with turn.request(history)
        turn.reply(reply)
    return reply


def search(customer, query):
    memory = akasha().session(scope=customer).memory
    return [f"turn {hit.turn}: {hit.snippet}" for hit in memory.search(query).hits]


if __name__ == "__main__":
    if not os.environ.get("AKASHA_STORE"):
        sys.exit(__doc__)
    with ProcessPoolExecutor(1) as first, ProcessPoolExecutor(1) as second:
        conversation = uuid4()
        first.submit(chat, "ann", conversation, "Hello, I have a question.").result()
        second.submit(chat, "ann", conversation, "The parcel for order 4417 has not come.").result()
        print("Ann finds", first.submit(search, "ann", "missing parcel").result())
        print("Bob finds", len(second.submit(search, "bob", "missing parcel").result()))
