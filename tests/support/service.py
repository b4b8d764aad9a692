"""Several replicas on one cluster, which serve turns while they are killed and the server crashes."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from akasha_session import Akasha, Memory, StoreError

_CONVERSATIONS_A_TENANT = 3
_SEARCH_EVERY = 10


def serve(url):
    """Be a replica: answer each line, and report the turns that are now known to be stored."""
    is_available, unreported = True, []

    def note(observation):
        nonlocal is_available
        is_available = observation["event"] == "recovered"

    with Akasha(store=url, entry_points=False) as akasha:
        akasha.signals.subscribe(note, "session-store")
        print(flush=True)
        for request in map(json.loads, sys.stdin):
            reply, tenant = {"stored": [], "found": []}, request.get("tenant")
            if turn := request.get("turn"):
                with akasha.session(turn[1], scope=tenant).turn(f"ask {' '.join(map(str, turn))}") as run:
                    run.reply(f"answer {' '.join(map(str, turn))}")
                unreported.append(turn)
            if request.get("search"):
                with suppress(StoreError):
                    reply["found"] = [hit.snippet for hit in akasha.memory_for(tenant).search("ask").hits]
            while request.get("flush") and not akasha.flush():
                time.sleep(0.1)
            if is_available:
                reply["stored"], unreported = unreported, []
            print(json.dumps(reply), flush=True)


class Replica:
    def __init__(self, url):
        self._url, self._lock = url, threading.Lock()
        self._start()

    def ask(self, **request):
        """Give its answer, or None if it was killed meanwhile."""
        with self._lock:
            with suppress(OSError, ValueError):
                print(json.dumps(request), file=self.process.stdin, flush=True)
                return json.loads(self.process.stdout.readline())
            self.end()
            self._start()
        return None

    def end(self):
        with suppress(OSError):
            self.process.communicate(timeout=60)

    def _start(self):
        """Start it again and again until it comes up, as an orchestrator would."""
        environment = os.environ | {"AKASHA_STORE": self._url, "PYTHONPATH": str(Path(__file__).parents[1])}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        for _ in range(100):
            self.process = subprocess.Popen(
                [sys.executable, "-m", "support.service"], env=environment, text=True, **pipes
            )
            if self.process.stdout.readline():
                return
            self.end()
        raise RuntimeError("a replica cannot start")


def run_service(cluster, *, replicas, tenants, turns, kills, restarts):
    """Count what was served and what went wrong. Each turn goes to a replica picked at random."""
    url, pick, counts, stored = cluster.url(), random.Random(0), Counter(), set()
    with ThreadPoolExecutor(replicas) as threads:
        fleet = list(threads.map(Replica, [url] * replicas))
    conversations = [(f"t{t}", f"c{c}") for t in range(tenants) for c in range(_CONVERSATIONS_A_TENANT)]
    mishaps = ["kill"] * kills + ["restart"] * restarts + ["erase"]
    pick.shuffle(mishaps)
    served, counting = threading.Semaphore(0), threading.Lock()

    def note(reply, tenant=None):
        with counting:
            stored.update(map(tuple, reply["stored"] if reply else ()))
            counts["crossed"] += sum(text.split()[1] != tenant for text in (reply["found"] if reply else ()))
            counts["searches_with_hits"] += bool(reply and reply["found"])

    def converse(client):
        own, pick = conversations[client::replicas], random.Random(client)
        for number in range(client, turns, replicas):
            # A conversation often goes on at once, so that its turns follow closely on different replicas.
            if number == client or pick.random() < 0.5:
                tenant, session = pick.choice(own)
            request = {"tenant": tenant, "turn": [tenant, session, number]}
            note(pick.choice(fleet).ask(**request, search=pick.randrange(_SEARCH_EVERY) == 0), tenant)
            served.release()

    try:
        with ThreadPoolExecutor(replicas) as threads:
            clients = [threads.submit(converse, client) for client in range(replicas)]
            for mishap in mishaps:
                for _ in range(turns // (len(mishaps) + 1)):
                    assert served.acquire(timeout=300)
                if mishap == "kill":
                    pick.choice(fleet).process.kill()
                elif mishap == "restart":
                    cluster.stop()
                    time.sleep(1)
                    cluster.start()
                else:
                    counts["seen_after_erasure"] = _erase_a_tenant(url, fleet, note)
            for client in clients:
                client.result()
        for replica in fleet:
            note(replica.ask(flush=True))
    finally:
        for replica in fleet:
            replica.end()
    stored = {turn for turn in stored if turn[0] != "leaver"}
    return {"turns": turns, "reported_stored": len(stored), **counts, **_audit(url, stored)}


def _erase_a_tenant(url, fleet, note):
    """Count the hits that any replica still gives for a tenant, straight after its erasure."""
    for number, replica in enumerate(fleet):
        while not (
            reply := replica.ask(tenant="leaver", turn=["leaver", "c", number], search=True, flush=True)
        ):
            pass
        note(reply, "leaver")
    with Memory(store=url, read_dsh=False) as memory:
        memory.forget(scope="leaver")
    replies = list(filter(None, (replica.ask(tenant="leaver", search=True) for replica in fleet)))
    for reply in replies:
        note(reply, "leaver")
    return sum(len(reply["found"]) for reply in replies)


def _audit(url, stored):
    faults, whole = Counter(lost=0, doubled=0, misordered=0, misplaced=0), set()
    with Memory(store=url, read_dsh=False) as memory:
        memory.index()
        for session in memory.sessions(limit=None).rows:
            turns = defaultdict(list)
            for segment in memory.scoped(session.scope).segments(session.id):
                what, tenant, name, number = segment.text.split()
                faults["misplaced"] += (tenant, name) != (session.scope, session.id)
                turns[segment.turn].append((int(number), what))
            said = [message for _, messages in sorted(turns.items()) for message in messages]
            faults["doubled"] += len(said) - len(set(said))
            numbers = [n for n, _ in groupby(n for n, _ in said) if (session.scope, session.id, n) in stored]
            faults["misordered"] += numbers != sorted(set(numbers))
            for messages in turns.values():
                if messages == [(number := messages[0][0], "ask"), (number, "answer")]:
                    whole.add((session.scope, session.id, number))
        faults["lost"] = len(stored - whole)
        faults["check_problems"] = len(memory.check().problems)
    return faults


if __name__ == "__main__":
    serve(os.environ["AKASHA_STORE"])
