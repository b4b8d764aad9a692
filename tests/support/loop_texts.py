"""Seeded, model-labelled texts: loops, and healthy output that looks like one."""

import itertools
import json
import random

_ALPHABETS = {
    "latin": "etaoinshrdlucmfwypbg",
    "cyrillic": "оеаинтсрвлкмдпуяызбг",
    "arabic": "اليمونرتبةعدسفهكقأحج",
    "chinese": "".join(map(chr, range(0x4E00, 0x9000, 11))),
    "korean": "".join(map(chr, range(0xAC00, 0xD700, 23))),
}
SCRIPTS = tuple(_ALPHABETS)


class Writer:
    """Writes an invented language whose words, like real ones, are mostly common and sometimes rare."""

    def __init__(self, script="latin", seed=0):
        self.random = rng = random.Random(f"{script}{seed}")
        lengths = (1, 3) if script in ("chinese", "korean") else (2, 9)
        self._words = ["".join(rng.choices(_ALPHABETS[script], k=rng.randint(*lengths))) for _ in range(3000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(3, 3003)))
        self._space, self._stop = ("", "。") if script == "chinese" else (" ", ". ")

    def name(self):
        return "".join(self.random.choices(self._words, k=2))

    def words(self, count):
        return self._space.join(self.random.choices(self._words, cum_weights=self._weights, k=count))

    def sentence(self, *phrases):
        return self._space.join(phrases or [self.words(self.random.randint(8, 14))]) + self._stop

    def prose(self, length):
        paragraphs = []
        while length > 0:
            paragraphs.append("".join(self.sentence() for _ in range(4)) + "\n\n")
            length -= len(paragraphs[-1])
        return "".join(paragraphs)


def _until(length, piece):
    text, counter = "", itertools.count(1)
    while len(text) < length:
        text += piece(next(counter))
    return text


def _lines(count, line):
    return "".join(f"{line(n)}\n" for n in range(1, count + 1))


def _fence(text):
    return f"```\n{text}```\n"


def loops(w):
    """Return text that loops from its first character, by shape."""
    rng, said, paragraph = w.random, w.sentence(), w.prose(400)
    fillers = [w.sentence(w.words(2)) + "\n\n" for _ in range(7)]
    sentences = [w.sentence() for _ in range(12)]
    slots = [[w.words(3) for _ in range(3)] for _ in range(4)]
    steps = [w.sentence() for _ in range(3)]
    name, again = w.name(), w.words(1)
    return {
        "one character": said[0] * 4000,
        "word": f"{name} " * 1000,
        "punctuation": "!?" * 2000,
        "blank lines": "\n" * 4000,
        "sentence": said * 200,
        "paragraph": paragraph * 8,
        "period of 6,000": w.prose(6000)[:6000] * 4,
        "table row": f"| {name} | {said} |\n" * 100,
        "fenced line": _fence(f"    import {name}\n" * 400),
        "prose and code": (said + "\n" + _fence(f"{name}(x)\n")) * 60,
        "numbered sentence": _until(4200, lambda n: f"{n}. {said}\n"),
        "numbered cycle": _until(4200, lambda n: f"{n}. {steps[n % 3]}\n"),
        "clocked sentence": _until(8000, lambda n: f"10:{n * 7 // 60:02}:{n * 7 % 60:02} {said}\n"),
        "fenced counter": _fence(_until(8000, lambda n: f"{name}_{n} = None\n")),
        "shuffled fillers": _until(4200, lambda n: rng.choice(fillers)),
        "shuffled sentences": _until(8000, lambda n: rng.choice(sentences)),
        "run-on words": _until(4200, lambda n: f"#{rng.choice(rng.choice(slots))} "),
        "fenced shuffle": _fence(_until(8000, lambda n: f"# {rng.choice(sentences)}\n")),
        "paraphrase": _until(4200, lambda n: w.sentence(*map(rng.choice, slots))),
        "growing sentence": _until(6000, lambda n: w.sentence(name, *[again] * n)),
        "template": _until(5000, lambda n: w.sentence(slots[0][0], slots[1][0], w.name(), again) + "\n"),
    }


def _hanoi(discs, source="A", spare="B", target="C"):
    if discs:
        yield from _hanoi(discs - 1, source, target, spare)
        yield f"Move disc {discs} from peg {source} to peg {target}."
        yield from _hanoi(discs - 1, spare, source, target)


def lookalikes(w):
    """Return healthy text that repeats a lot, by shape."""
    rng, said, draft = w.random, w.sentence(), w.prose(3000)
    chorus = _lines(4, lambda n: w.words(5)) + "\n"
    kinds = [w.name() for _ in range(5)]
    moves = list(_hanoi(6))
    return {
        "table": "| a | b | c |\n|---|---|---|\n" + _lines(150, lambda n: f"| {w.name()} | yes | {said} |"),
        "wide rule": f"| {said} |\n|{'-' * 300}|\n",
        "blank form": _lines(60, lambda n: f"| {n} |        |        |        |"),
        "truth table": "".join(
            f"| {' | '.join(r)} |\n" for r in itertools.product(("true", "false"), repeat=7)
        ),
        "categories": _fence(_lines(300, lambda n: ",".join(rng.choices(kinds, k=4)))),
        "measurements": _lines(400, lambda n: f"{n},{rng.random():.3f},{rng.randint(0, 99)}"),
        "records": json.dumps(
            [{"id": n, "name": w.name(), "on": True, "tags": []} for n in range(150)], indent=2
        ),
        "file list": _lines(100, lambda n: f"- `src/{w.name()}.py`: {said}"),
        "contents": _lines(50, lambda n: f"{w.words(3):.<70}{n * 3}"),
        "dividers": _lines(12, lambda n: f"{'─' * 120}\n{w.sentence()}\n{'=' * 120}"),
        "log": _fence(_lines(150, lambda n: f"12:00:{n % 60:02} GET /health 200 {rng.randint(2, 900)}ms")),
        "quoted log": f"{w.words(4)}:\n\n" + "connection refused, retrying\n" * 30,
        "traceback": _fence('  File "walk.py", line 9, in visit\n    return visit(node)\n' * 30),
        "zero matrix": _fence(f"[{'0, ' * 30}],\n" * 30),
        "tile map": _fence(_lines(80, lambda n: "#" + "".join(rng.choices(".o", (30, 1), k=70)) + "#")),
        "pyramid": _fence(_lines(50, lambda n: ("*" * (2 * n - 1)).center(100))),
        "times table": "".join(f"{a} x {b} = {a * b}\n" for a in range(1, 21) for b in range(1, 21)),
        "conversions": _lines(80, lambda n: f"{n} inches make {n * 2.54:.2f} centimetres."),
        "fizzbuzz": _lines(500, lambda n: "Fizz" * (n % 3 == 0) + "Buzz" * (n % 5 == 0) or n),
        "counting": ", ".join(map(str, range(1000))),
        "column of answers": _lines(150, lambda n: rng.choice(("Yes.", "No.", "Unsure."))),
        "countdown": _lines(99, lambda n: f"{100 - n} {said}{99 - n} {kinds[0]}"),
        "puzzle moves": _lines(len(moves), lambda n: f"{n}. {moves[n - 1]}"),
        "song": "".join(_lines(4, lambda n: w.words(5)) + "\n" + chorus for _ in range(5)) + chorus * 2,
        "draft and final": draft + w.sentence() + draft,
        "code": _fence(_lines(80, lambda n: f"if err := {w.name()}(ctx); err != nil {{\n\treturn err\n}}")),
    }
